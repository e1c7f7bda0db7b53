# shellcheck shell=bash
# Bash completion. The words come from the binary, so they cannot fall behind it.

_shakedown() {
    local word=${COMP_WORDS[COMP_CWORD]} choices='' prefix=''
    case ${COMP_WORDS[COMP_CWORD - 1]} in
    --profile) choices='quick full' ;;
    --test-nvlink) choices='fd fabric' ;;
    --suite)
        choices=$("$1" list | awk '/^  / {print $1}')
        [[ $word != *,* ]] || prefix=${word%,*},
        ;;
    --format)
        choices=$("$1" list | sed -n 's/^Formats: //p' | tr -d ,)
        [[ ${COMP_WORDS[1]} != compare ]] || choices='text json'
        ;;
    --expect) choices=$("$1" list | sed -n 's/^Platforms: //p' | tr -d ,) ;;
    *)
        if ((COMP_CWORD == 1)); then
            choices=$("$1" --help | awk '/^  [a-z]/ {print $1}')
        elif [[ $word == -* ]]; then
            choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -o '^  --[a-z-]*')
        fi
        ;;
    esac
    word=${word#"$prefix"}
    mapfile -t COMPREPLY < <(compgen -P "$prefix" -W "$choices" -- "${word,,}")
}

complete -o default -F _shakedown shakedown
