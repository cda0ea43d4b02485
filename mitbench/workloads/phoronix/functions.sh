# Needs $launcher, and for the most part $home: a folder that stands in for
# ~/.phoronix-test-suite, so that the user's own settings and results are never written to.

pts() {
    # The launcher finds its files by its own path, and leaves a folder in TMPDIR on each start.
    PTS_USER_PATH_OVERRIDE="$home/" TMPDIR="$home/tmp" \
        PTS_SILENT_MODE=1 NO_COLOR=1 NO_EXTERNAL_DEPENDENCIES=1 \
        "$(readlink -f "$launcher")" "$@" </dev/null
}

# Copies the profiles and suites in the given folders. A later one replaces its namesake.
copy_local() {
    for folder; do
        for one in "$folder"/*/; do
            if [ -r "$one/test-definition.xml" ]; then kind=test-profiles
            elif [ -r "$one/suite-definition.xml" ]; then kind=test-suites
            else continue; fi
            copy="$home/$kind/local/$(basename "$one")"
            rm -rf "$copy"
            cp -RL "$one" "$copy"
            chmod -R u+w "$copy"
        done
    done
}

make_home() {
    mkdir -p "$home/tmp" "$home/modules" "$home/test-profiles/local" "$home/test-suites/local"
    for own in /var/lib/phoronix-test-suite "$HOME/.phoronix-test-suite"; do
        copy_local "$own/test-profiles/local" "$own/test-suites/local"
    done
    copy_local "$@"
}

# Phoronix only reads these. It looks in root's, under /var/cache, by itself.
use_download_caches() {
    own=$HOME/.phoronix-test-suite
    moved=$(sed -n 's|.*<CacheDirectory>\(.*\)</.*|\1|p' "$own/user-config.xml" 2>/dev/null) || :
    export PTS_DOWNLOAD_CACHE="${PTS_DOWNLOAD_CACHE:-}:$moved:$own/download-cache"
}

# Phoronix exits with 0 whatever became of an installation.
require_an_installed_test() {
    awk -F '\t' '
        $1 == "test" && $3 == "installed" { installed = 1 }
        $1 == "test" && $3 == "absent" { test = $2; needs = $4 }
        $1 == "test" && $3 == "unfit" && !test { test = $2; why = ": " $4 }
        FILENAME ~ /log$/ && /ERROR|[Ff]ailed|is needed to/ && !why {
            why = $0; sub(/^ */, ": ", why)
        }
        END {
            if (installed) exit
            print test " did not install" why (needs ? " (it builds on " needs ")" : "")
            exit 1
        }' "$home/catalogue" "$home/install.log" >&2
}
