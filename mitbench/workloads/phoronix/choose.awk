# Turns the catalogue of mitbench.php and the user's options into a suite of exact runs, or
# prints what is wrong and exits with 1.
#
# A suite, because PRESET_OPTIONS reads a name such as 4 as a position in the menu, runs another
# entry in place of an unknown one, and prompts for ever for an option that is left out.
#
# From the environment: NAME, OPTIONS (lines of id, tab, value) and SUITE, the file to write.

function complain(problem) { print problem; failed = 1 }

function joined(list, separator, item) {
    return list == "" || item == "" ? list item : list separator item
}

function filled(template, text,    at) {
    at = index(template, "@TEXT@")
    return at ? substr(template, 1, at - 1) text substr(template, at + 6) : template
}

function element(tag, text) {
    gsub(/&/, "\\&amp;", text); gsub(/</, "\\&lt;", text); gsub(/>/, "\\&gt;", text)
    return "<" tag ">" text "</" tag ">"
}

function add_run(test, arguments, description) {
    runs = runs "<Execute>" element("Test", test) element("Arguments", arguments) \
        element("Description", description) "</Execute>\n"
}

function choose(id,    value, entry) {
    if (!(id in wanted) && (entries[id] > 1 || (id, "@TEXT@") in argument_of))
        return complain(test " needs `" id "` in `options`; choose from: " choices[id])
    value = entry = (id in wanted) ? wanted[id] : choices[id]
    if ((id, "@TEXT@") in argument_of) {
        # Phoronix hands this to a shell as it is.
        if (value !~ /^[-A-Za-z0-9_.,:\/@+= ]+$/)
            return complain("`" id "` may hold only letters, digits, spaces and -_.,:/@+=")
        entry = "@TEXT@"
    }
    if (!((id, entry) in argument_of))
        return complain(test " has no '" value "' for `" id "`; choose from: " choices[id])
    arguments = joined(arguments, " ", filled(argument_of[id, entry], value))
    description = joined(description, " - ", filled(description_of[id, entry], value))
}

BEGIN {
    FS = "\t"; name = ENVIRON["NAME"]
    given = split(ENVIRON["OPTIONS"], lines, "\n")
    for (i = 1; i <= given; i++) { split(lines[i], pair, "\t"); wanted[pair[1]] = pair[2] }
}

$0 == "unknown" { unknown = 1 }
$0 == "suite" { suite = 1 }
$1 == "run" { add_run($2, $3, $4) }
$1 == "test" { test = $2; if ($3 == "unfit") unfit = $4; else fit++ }
$1 == "option" && !(($2, $3) in argument_of) {
    if (!entries[$2]++) { ids[++options] = $2; known = joined(known, ", ", $2) }
    choices[$2] = joined(choices[$2], ", ", $3 == "@TEXT@" ? "any text" : $3)
    argument_of[$2, $3] = $4; description_of[$2, $3] = $5
}
/[A-Za-z]/ { said = $0; if (/^MISSING / && !/OPTIONAL/) lacks = 1 }

END {
    if (unknown)
        complain("Phoronix knows no test or suite " name ". See `phoronix-test-suite " \
            "list-all-tests`; a local one goes by its folder's full name, as in local/mine-1.0.0")
    else if (lacks)
        complain("PHP lacks an extension that Phoronix needs; install php-xml")
    else if (!suite && test == "")
        complain("Phoronix could not describe " name "; use version 10.8 or later. It said: " said)
    else if (!fit)
        complain("Phoronix cannot run " name " there: " (unfit ? unfit : "it holds no known test"))
    else if (suite && given)
        complain(name " is a suite, which sets its tests' options itself; remove `options`")
    else if (!suite) {
        for (id in wanted)
            if (!(id in entries))
                complain(test " has no option `" id "`; it has " (options ? known : "none"))
        for (i = 1; i <= options; i++) choose(ids[i])
        add_run(test, arguments, description)
    }
    if (failed) exit 1
    printf "<?xml version=\"1.0\"?>\n<PhoronixTestSuite>\n<SuiteInformation>" \
        "<Title>mitbench</Title><Version>1.0.0</Version></SuiteInformation>\n" \
        "%s</PhoronixTestSuite>\n", runs >ENVIRON["SUITE"]
}
