# Bash completion for haggle. It reads the commands and their options from --help.
# shellcheck shell=bash

_haggle_commands() {
    "$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'
}

# A line for each option of a command: its name and, if it takes a value, the value's placeholder.
_haggle_options() {
    "$1" help "$2" 2>/dev/null | sed -En 's/^  (-., )?(--[a-z-]+( [^ ]+)?).*/\2/p'
}

_haggle() {
    local program=${1/#\~/$HOME} word=$2 previous=$3 command=${COMP_WORDS[1]} options
    COMPREPLY=()
    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$(_haggle_commands "$program") --help --version" -- "$word")
        return
    fi

    # Options take one dash or two, and bash splits --slots=FILE at the sign.
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $previous == --* ]] || previous=-$previous
    options=$(_haggle_options "$program" "$command")
    if [[ $word == -* ]]; then
        [[ $word == - || $word == --* ]] || options=${options//--/-}
        mapfile -t COMPREPLY < <(compgen -W "$(cut -d ' ' -f 1 <<<"$options")" -- "$word")
        return
    fi
    case $(awk -v name="$previous" '$1 == name { print $2 }' <<<"$options") in
    '' | FILE* | AD) compopt -o default 2>/dev/null ;;
    DIR) compopt -o dirnames 2>/dev/null ;;
    KNOB=VALUE)
        compopt -o nospace 2>/dev/null
        mapfile -t COMPREPLY < <(compgen -S = -W "$("$program" config --knobs |
            sed -En 's/^\| .([A-Z0-9_]+). \|.*/\1/p')" -- "$word")
        ;;
    esac
}

complete -F _haggle haggle
