# Turns the report's HTML, CSS and scripts into string constants. Editing one configures again.
set(assets_dir ${PROJECT_SOURCE_DIR}/src/report/html)
set(assets_header "#pragma once\n\nnamespace shakedown::report::assets {\n")

# embed_asset(NAME FILES...) joins the files, in order, into the constant NAME.
function(embed_asset name)
  string(APPEND assets_header "inline constexpr char ${name}[] =\n")
  foreach(file ${ARGN})
    file(READ ${assets_dir}/${file} text)
    string(APPEND assets_header "R\"asset(${text})asset\"\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets_dir}/${file})
  endforeach()
  set(assets_header "${assets_header};\n" PARENT_SCOPE)
endfunction()

embed_asset(page page.html)
embed_asset(style page.css)
embed_asset(script model.js dom.js keyboard.js charts.js tables.js readings.js topology.js fabric.js pairs.js evidence.js
            sections.js address.js)

# Copying only on a change spares a rebuild at every configure.
set(generated_dir ${PROJECT_BINARY_DIR}/generated)
file(WRITE ${generated_dir}/report_assets.new "${assets_header}}\n")
file(COPY_FILE ${generated_dir}/report_assets.new ${generated_dir}/report_assets.hpp ONLY_IF_DIFFERENT)
target_include_directories(shakedown_report SYSTEM PRIVATE ${generated_dir})
