/* Counts how often a command, and running processes, enter the kernel.
 *
 *   count [-p PID]... COMMAND...     until the command ends
 *   count [-p PID]... -t SECONDS     until then, or SIGTERM
 *
 * Prints `mitbench-count NAME VALUE` on stderr for whatever it could count. That takes perf events,
 * which mostly take root. Without them there is only what getrusage says of the command.
 */
#include "probe.h"

#include <dirent.h>
#include <linux/perf_event.h>
#include <sys/resource.h>

#define ID "events/raw_syscalls/sys_enter/id"
#define DTLB_MISSES (PERF_COUNT_HW_CACHE_DTLB | PERF_COUNT_HW_CACHE_RESULT_MISS << 16)

enum { CALLS, CPU };
static struct event {
    const char *name;
    uint32_t type;
    uint64_t config;
    int *files, opened, refused;
} events[] = {
    {"calls", PERF_TYPE_TRACEPOINT, 0},
    {"cpu_ns", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
    {"switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"dtlb_misses", PERF_TYPE_HW_CACHE, DTLB_MISSES},
    {NULL},
};

static void say(const char *name, double value)
{
    fprintf(stderr, "mitbench-count %s %.9g\n", name, value);
}

/* The tracepoint's number. Where tracefs is not mounted, a mount with no place will do. */
static uint64_t sys_enter(void)
{
    enum { FSOPEN = 430, FSCONFIG, FSMOUNT, CREATE = 6 };
    char text[32] = "";
    int file = open("/sys/kernel/tracing/" ID, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        file = open("/sys/kernel/debug/tracing/" ID, O_RDONLY | O_CLOEXEC);
    int context = file < 0 ? syscall(FSOPEN, "tracefs", 1) : -1;
    if (context >= 0 && syscall(FSCONFIG, context, CREATE, NULL, NULL, 0) == 0) {
        int root = syscall(FSMOUNT, context, 1, 0);
        file = openat(root, ID, O_RDONLY | O_CLOEXEC);
    }
    return file >= 0 && read(file, text, sizeof text - 1) > 0 ? atol(text) : 0;
}

static int open_event(struct event *event, pid_t thread)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = event->type,
        .config = event->config,
        .inherit = 1,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    };
    return syscall(SYS_perf_event_open, &attributes, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static void watch_thread(pid_t thread)
{
    for (struct event *event = events; event->name; event++) {
        int file = event->refused ? -1 : open_event(event, thread);
        if (file >= 0) {
            event->files = realloc(event->files, (event->opened + 1) * sizeof file);
            must(event->files != NULL, "realloc");
            event->files[event->opened++] = file;
        } else if (errno != ESRCH) {
            event->refused = 1;
        }
    }
}

static void watch_process(const char *pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%s/task", pid);
    DIR *threads = opendir(path);
    for (struct dirent *entry; threads && (entry = readdir(threads));)
        if (atoi(entry->d_name) > 0)
            watch_thread(atoi(entry->d_name));
    if (threads)
        closedir(threads);
}

/* Hardware counters may have had to take turns. */
static double total_of(struct event *event)
{
    double total = 0;
    for (int i = 0; i < event->opened; i++) {
        struct { uint64_t value, enabled, running; } got;
        must(read(event->files[i], &got, sizeof got) == sizeof got, event->name);
        total += got.running ? (double)got.value * got.enabled / got.running : 0;
    }
    return total;
}

static double fastest_call(void)
{
    double fastest = 1;
    for (int try = 0; try < 10; try++) {
        double start = seconds_now();
        for (int i = 0; i < 200; i++)
            syscall(SYS_getpid);
        double each = (seconds_now() - start) / 200;
        fastest = each < fastest ? each : fastest;
    }
    return fastest;
}

/* Counting slows each call down a little, and a forecast must not blame the program for that. */
static void say_cost_of_counting(void)
{
    double before = fastest_call();
    int file = events[CALLS].refused ? -1 : open_event(&events[CALLS], 0);
    if (file >= 0) {
        double cost = fastest_call() - before;
        say("counting_ns", cost > 0 ? cost * 1e9 : 0);
        close(file);
    }
}

static int run(char **command, struct rusage *usage, double *start)
{
    int go[2], status;
    char byte;
    must(pipe2(go, O_CLOEXEC) == 0, "pipe");
    pid_t child = fork();
    must(child >= 0, "fork");
    if (child == 0) {
        close(go[1]);
        must(read(go[0], &byte, 1) == 0, "read");
        execvp(command[0], command);
        must(0, command[0]);
    }
    watch_thread(child);
    *start = seconds_now();
    close(go[1]);
    must(wait4(child, &status, 0, usage) == child, "wait4");
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void wake(int signal) {}

int main(int argc, char **argv)
{
    struct rusage usage = {0};
    struct rlimit files;
    double seconds = 0, start;
    int status = 0;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && argc > 2 && strcmp(argv[1], "-p") == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    events[CALLS].config = sys_enter();
    events[CALLS].refused = !events[CALLS].config;
    say_cost_of_counting();
    for (int option; (option = getopt(argc, argv, "+p:t:")) != -1;)
        if (option == 'p')
            watch_process(optarg);
        else if (option == 't')
            seconds = atof(optarg);
        else
            return 2;
    if (argv[optind]) {
        status = run(argv + optind, &usage, &start);
    } else {
        signal(SIGTERM, wake);
        say("ready", 1);
        start = seconds_now();
        nanosleep(&(struct timespec){seconds, (seconds - (long)seconds) * 1e9}, NULL);
    }
    say("seconds", seconds_now() - start);
    for (struct event *event = events; event->name; event++)
        if (!event->refused && event->opened)
            say(event->name, total_of(event));
    if (events[CPU].refused && argv[optind]) {
        struct timeval user = usage.ru_utime, system = usage.ru_stime;
        say("command_only", 1);
        say("cpu_ns", (user.tv_sec + system.tv_sec) * 1e9 + (user.tv_usec + system.tv_usec) * 1e3);
        say("switches", usage.ru_nvcsw + usage.ru_nivcsw);
        say("faults", usage.ru_minflt + usage.ru_majflt);
    }
    return status;
}
