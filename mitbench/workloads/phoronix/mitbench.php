<?php
// A Phoronix module. `mitbench.describe NAME` prints the catalogue that choose.awk reads.
// Phoronix has to be asked, since it builds some menus from the machine's CPUs and disks.
class mitbench extends pts_module_interface
{
    const module_name = 'mitbench';
    const module_version = '1.0.0';
    const module_description = 'Lists the runs or the options of a test or suite.';
    const module_author = 'mitbench';

    public static function user_commands()
    {
        return array('describe' => 'describe');
    }

    public static function describe($arguments)
    {
        $found = pts_types::identifier_to_object($arguments[0]);
        if ($found instanceof pts_test_profile && $found->get_title()) {
            self::describe_test(self::in_use($found));
            self::describe_options(self::in_use($found));
        } elseif ($found instanceof pts_test_suite) {
            self::describe_suite($found);
        } else {
            self::row('unknown');
        }
    }

    // Where a profile does not install, Phoronix falls back on its latest patch release.
    private static function in_use($test)
    {
        if (self::is_installed($test)) {
            return $test;
        }
        $patched = pts_openbenchmarking_client::test_profile_newer_minor_version_available($test);
        return $patched && self::is_installed($patched) ? $patched : $test;
    }

    private static function is_installed($test)
    {
        return $test->test_installation && $test->test_installation->is_installed();
    }

    private static function describe_suite($suite)
    {
        self::row('suite');
        foreach ($suite->get_contained_test_profiles() as $test) {
            self::describe_test(self::in_use($test));
        }
        foreach ($suite->get_contained_test_result_objects() as $run) {
            $test = self::in_use($run->test_profile)->get_identifier();
            self::row('run', $test, $run->get_arguments(), $run->get_arguments_description());
        }
    }

    private static function describe_test($test)
    {
        ob_start();
        $fits = pts_test_run_manager::test_profile_system_compatibility_check($test, true, true);
        $reason = ob_get_clean();
        $state = $fits ? (self::is_installed($test) ? 'installed' : 'absent') : 'unfit';
        $needs = implode(', ', $test->get_external_dependencies());
        self::row('test', $test->get_identifier(), $state, $fits ? $needs : $reason);
    }

    private static function describe_options($test)
    {
        foreach ($test->get_test_option_objects() as $option) {
            $id = $option->get_identifier();
            if ($option->option_count() == 0) {
                $argument = $option->format_option_value_from_input('@TEXT@');
                $description = $option->format_option_display_from_input('@TEXT@');
                self::row('option', $id, '@TEXT@', $argument, $description);
            }
            for ($i = 0; $i < $option->option_count(); $i++) {
                $argument = $option->format_option_value_from_select($i);
                $description = $option->format_option_display_from_select($i);
                self::row('option', $id, $option->get_option_name($i), $argument, $description);
            }
        }
    }

    private static function row(...$fields)
    {
        $fields = preg_replace('/\s+/', ' ', array_map('strval', $fields));
        echo "\n", implode("\t", array_map('trim', $fields)), "\n";
    }
}
