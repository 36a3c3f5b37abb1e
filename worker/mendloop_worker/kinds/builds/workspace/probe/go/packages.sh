# Part of the shim for `go`, in a narrowed run. The `testing` package chooses the tests, and this
# spares the other packages their build and their TestMain. In any doubt, the packages stay.

# Prints those of the packages $@ that hold a chosen test.
mendloop_chosen_packages() {
    mendloop_found=$(mendloop_go list -e -find $mendloop_build_flags -f '{{.ImportPath}} {{.Dir}}' "$@") || return
    [ -f "$MENDLOOP_ONLY/go" ] || return 0
    printf '%s\n' "$mendloop_found" | while read -r package folder; do
        while read -r sort place; do
            case $sort in
            test) [ "${place% *}" = "$package" ] || continue ;;
            root) [ -e "$folder/.git" ] || continue ;;
            *) case $folder in */"$place") ;; *) continue ;; esac ;;
            esac
            printf '%s\n' "$package" && break
        done <"$MENDLOOP_ONLY/go"
    done
}

# Sets mendloop_flags to the number of words before the packages, and mendloop_patterns to those.
mendloop_parse() {
    mendloop_flags=0 mendloop_patterns= mendloop_build_flags=
    while [ $# -gt 0 ]; do
        mendloop_words=1
        case $1 in --*) mendloop_flag=${1#-} ;; -*) mendloop_flag=$1 ;; *) break ;; esac
        case $mendloop_flag in
        -*=* | -a | -asan | -benchmem | -cover | -failfast | -fullpath | -json | -msan | -race) ;;
        -short | -trimpath | -v | -x) ;;
        -bench | -count | -covermode | -coverpkg | -coverprofile | -cpu | -gcflags | -ldflags | -mod | \
            -modfile | -p | -parallel | -run | -shuffle | -skip | -tags | -timeout | -vet)
            [ $# -gt 1 ] || return
            mendloop_flag=$mendloop_flag=$2 mendloop_words=2
            ;;
        *) return 1 ;;
        esac
        case $mendloop_flag in -asan | -mod=* | -modfile=* | -msan | -race | -tags=*)
            case $mendloop_flag in *[[:space:]]*) return 1 ;; esac
            mendloop_build_flags="$mendloop_build_flags $mendloop_flag"
            ;;
        esac
        mendloop_flags=$((mendloop_flags + mendloop_words))
        shift $mendloop_words
    done
    mendloop_end=$mendloop_flags
    for mendloop_word; do
        case $mendloop_word in -*) break ;; *.go | *[[:space:]]*) return 1 ;; esac
        mendloop_patterns="$mendloop_patterns $mendloop_word" mendloop_end=$((mendloop_end + 1))
    done
    # These decide which packages a pattern finds, and may follow it.
    shift $((mendloop_end - mendloop_flags))
    case " $* " in *" -tags"* | *" --tags"* | *" -mod"* | *" --mod"*) return 1 ;; esac
    [ -n "$mendloop_patterns" ]
}

# Runs `go test $@` on the chosen packages.
mendloop_narrowed_test() {
    set -f
    if mendloop_parse "$@" && mendloop_packages=$(mendloop_chosen_packages $mendloop_patterns 2>/dev/null </dev/null); then
        mendloop_index=0
        for mendloop_word; do
            shift
            if [ $mendloop_index = $mendloop_flags ]; then
                # `encoding` has no tests. Go still writes the profiles that a script may go on to read.
                set -- "$@" ${mendloop_packages:-encoding}
            elif [ $mendloop_index -lt $mendloop_flags ] || [ $mendloop_index -ge $mendloop_end ]; then
                set -- "$@" "$mendloop_word"
            fi
            mendloop_index=$((mendloop_index + 1))
        done
    fi
    # Go would otherwise give a later whole run the cached result of a package that ran no test.
    case $(mendloop_go env GOFLAGS) in *-count=*) ;; *) set -- -count=1 "$@" ;; esac
    exec go ${mendloop_folder:+-C "$mendloop_folder"} test "$@"
}
