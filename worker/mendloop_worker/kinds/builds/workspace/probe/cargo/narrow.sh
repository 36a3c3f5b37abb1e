# Part of the shim for `cargo`, in a narrowed run. Rust's harness runs a test that any one filter
# matches, so the user's filters are applied here to the chosen names, and `--exact` disarms them.

mendloop_newline='
'

# Sets mendloop_filters and mendloop_skips, one a line, and whether certain flags are there.
mendloop_parse() {
    mendloop_filters= mendloop_skips= mendloop_exact= mendloop_harness= mendloop_goes_on=
    while [ $# -gt 0 ] && [ "$1" != test ] && [ "$1" != t ]; do shift; done
    mendloop_previous=
    shift
    for mendloop_word; do
        case $mendloop_previous in
        --skip) mendloop_skips=$mendloop_skips$mendloop_word$mendloop_newline ;;
        -p | --package | --exclude | --bin | --example | --test | --bench | -F | --features | -j | --jobs | \
            --profile | --target | --target-dir | --manifest-path | --lockfile-path | --color | --config | \
            --message-format | -Z | --test-threads | --format | --logfile | --shuffle-seed) ;;
        *)
            case $mendloop_word in
            --) mendloop_harness=1 ;;
            --exact) mendloop_exact=1 ;;
            --no-fail-fast) mendloop_goes_on=1 ;;
            --skip=*) mendloop_skips=$mendloop_skips${mendloop_word#*=}$mendloop_newline ;;
            -*) ;;
            *) mendloop_filters=$mendloop_filters$mendloop_word$mendloop_newline ;;
            esac
            ;;
        esac
        mendloop_previous=$mendloop_word
    done
}

# Whether one of the filters $2 matches the name $1.
mendloop_matches() {
    for mendloop_filter in $2; do
        [ "$1" = "$mendloop_filter" ] && return
        [ -n "$mendloop_exact" ] || case $1 in *"$mendloop_filter"*) return 0 ;; esac
    done
    return 1
}

# Runs `cargo $@` with the chosen tests as its filters.
mendloop_narrowed_test() {
    case " $* " in *" --no-run "*) exec cargo "$@" ;; esac
    [ -f "$MENDLOOP_ONLY/cargo" ] || exit 0
    export MENDLOOP_IN_RUN=1 # What the tests start is not narrowed.
    set -f
    IFS=$mendloop_newline
    mendloop_parse "$@"
    mendloop_names= mendloop_has_doctest=
    while IFS=' ' read -r mendloop_sort mendloop_name; do
        if [ "$mendloop_sort" = doctests ]; then
            # They are chosen by a part of their names, so the user's filters cannot be disarmed.
            [ -z "$mendloop_filters" ] || exec cargo "$@"
            mendloop_has_doctest=1
        elif mendloop_matches "$mendloop_name" "$mendloop_skips"; then
            continue
        elif [ -n "$mendloop_filters" ] && ! mendloop_matches "$mendloop_name" "$mendloop_filters"; then
            continue
        fi
        mendloop_names=$mendloop_names$mendloop_name$mendloop_newline
    done <"$MENDLOOP_ONLY/cargo"
    [ -n "$mendloop_names" ] || exit 0
    [ -n "$mendloop_harness" ] || set -- "$@" --
    for mendloop_word; do
        shift
        # A chosen test that fails must not keep those of later programs from running.
        [ "$mendloop_word" = -- ] && [ -z "$mendloop_goes_on" ] && mendloop_goes_on=1 && set -- "$@" --no-fail-fast
        set -- "$@" "$mendloop_word"
    done
    [ -n "$mendloop_exact$mendloop_has_doctest" ] || set -- "$@" --exact
    exec cargo "$@" $mendloop_names
}
