# The peer of the events suite, which compute_peers.py runs.
add_executable(event-loop ${CMAKE_CURRENT_LIST_DIR}/event_loop.cpp)
target_link_libraries(event-loop PRIVATE shakedown_settings shakedown_cuda_headers CUDA::cudart_static)
