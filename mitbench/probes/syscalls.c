/* Times system calls, each one alone.
 *
 *   syscalls SECONDS REPETITIONS NAME...
 *
 * Each NAME is repeated until one of the limits is reached. Prints its name, nanoseconds, ticks
 * and repetitions: the mean without the slowest 1%, which interrupts hit, less the timer's cost.
 */
#include "probe.h"

#define LEAST_REPETITIONS 20
#define TIMED(statement) ({ uint64_t start = ticks(); statement; ticks() - start; })

static int zeros, loop[2], to_partner[2], from_partner[2];
static uint32_t *times;
static double seconds;
static long most;

static uint64_t nothing(size_t bytes) { return TIMED(); }

static uint64_t call_getpid(size_t bytes)
{
    long pid;
    uint64_t spent = TIMED(pid = syscall(SYS_getpid));
    must(pid > 0, "getpid");
    return spent;
}

static uint64_t call_open(size_t bytes)
{
    int file;
    uint64_t spent = TIMED(file = open("/dev/zero", O_RDONLY));
    must(file >= 0 && close(file) == 0, "open");
    return spent;
}

static uint64_t call_read(size_t bytes)
{
    char byte;
    ssize_t got;
    uint64_t spent = TIMED(got = read(zeros, &byte, 1));
    must(got == 1, "read");
    return spent;
}

static uint64_t call_close(size_t bytes)
{
    int status, file = open("/dev/zero", O_RDONLY);
    uint64_t spent = TIMED(status = close(file));
    must(file >= 0 && status == 0, "close");
    return spent;
}

static uint64_t call_fork(size_t bytes)
{
    pid_t child;
    uint64_t spent = TIMED(if ((child = fork()) == 0) _exit(0));
    must(child > 0 && waitpid(child, NULL, 0) == child, "fork");
    return spent;
}

static uint64_t call_mmap(size_t bytes)
{
    char *memory;
    uint64_t spent = TIMED(memory = map(bytes));
    must(munmap(memory, bytes) == 0, "munmap");
    return spent;
}

static uint64_t call_munmap(size_t bytes)
{
    int status;
    char *memory = map(bytes);
    uint64_t spent = TIMED(status = munmap(memory, bytes));
    must(status == 0, "munmap");
    return spent;
}

static uint64_t page_fault(size_t bytes)
{
    static char *page;
    page = page ? page : map(1);
    uint64_t spent = TIMED(*(volatile char *)page = 1);
    must(madvise(page, 1, MADV_DONTNEED) == 0, "madvise");
    return spent;
}

static int pass(int to, int from)
{
    char byte = 0;
    return write(to, &byte, 1) == 1 && read(from, &byte, 1) == 1;
}

static uint64_t to_self(size_t bytes) { return TIMED(must(pass(loop[1], loop[0]), "pipe")); }

static uint64_t there_and_back(size_t bytes)
{
    return TIMED(must(pass(to_partner[1], from_partner[0]), "pipe"));
}

static int ascending(const void *a, const void *b)
{
    return (*(uint32_t *)a > *(uint32_t *)b) - (*(uint32_t *)a < *(uint32_t *)b);
}

static double mean_ticks(uint64_t (*probe)(size_t), size_t bytes, long *done)
{
    double sum = 0, end = seconds_now() + seconds;
    long count = 0;
    for (int warm_up = 0; warm_up < 10; warm_up++)
        probe(bytes);
    /* The clock can be a system call itself, so it is read only now and then. */
    while (count < most && (count < LEAST_REPETITIONS || count % 16 || seconds_now() < end)) {
        uint64_t spent = probe(bytes);
        times[count++] = spent < UINT32_MAX ? spent : UINT32_MAX;
    }
    qsort(times, count, sizeof *times, ascending);
    long kept = count - (count + 99) / 100;
    for (long i = 0; i < kept; i++)
        sum += times[i];
    *done = count;
    return sum / kept;
}

/* A byte to a process on the same CPU and back is two switches, two writes and two reads. */
static double switch_ticks(double timer, long *done)
{
    char byte;
    must(pipe(loop) == 0 && pipe(to_partner) == 0 && pipe(from_partner) == 0, "pipe");
    pid_t partner = fork();
    must(partner >= 0, "fork");
    if (partner == 0) {
        close(to_partner[1]);
        while (read(to_partner[0], &byte, 1) == 1 && write(from_partner[1], &byte, 1) == 1)
            ;
        _exit(0);
    }
    double calls = mean_ticks(to_self, 0, done) - timer;
    double both_ways = mean_ticks(there_and_back, 0, done) - timer;
    must(close(to_partner[1]) == 0 && waitpid(partner, NULL, 0) == partner, "waitpid");
    return both_ways / 2 - calls;
}

static const struct {
    const char *name;
    uint64_t (*probe)(size_t);
    size_t bytes;
} probes[] = {
    {"getpid", call_getpid, 0},
    {"open", call_open, 0},
    {"read", call_read, 0},
    {"close", call_close, 0},
    {"fork", call_fork, 0},
    {"mmap-1B", call_mmap, 1},
    {"mmap-1KiB", call_mmap, 1 << 10},
    {"mmap-1MiB", call_mmap, 1 << 20},
    {"mmap-1GiB", call_mmap, 1 << 30},
    {"munmap-1B", call_munmap, 1},
    {"munmap-1KiB", call_munmap, 1 << 10},
    {"munmap-1MiB", call_munmap, 1 << 20},
    {"munmap-1GiB", call_munmap, 1 << 30},
    {"page-fault", page_fault, 0},
    {"context-switch", NULL, 0},
};

static double ticks_per_nanosecond(void)
{
    double start = seconds_now(), now;
    uint64_t first = ticks();
    while ((now = seconds_now()) < start + 0.05)
        ;
    return (ticks() - first) / (now - start) / 1e9;
}

int main(int argc, char **argv)
{
    errno = EINVAL;
    must(argc > 3 && (most = atol(argv[2])) >= LEAST_REPETITIONS, "SECONDS REPETITIONS NAME...");
    seconds = atof(argv[1]);
    pin();
    must((zeros = open("/dev/zero", O_RDONLY)) >= 0, "/dev/zero");
    /* Shared pages are not copied, so that fork is that of a minimal process. */
    int shared = MAP_SHARED | MAP_ANONYMOUS;
    times = mmap(NULL, most * sizeof *times, PROT_READ | PROT_WRITE, shared, -1, 0);
    must(times != MAP_FAILED, "mmap");
    /* The first pass also wakes the CPU up. */
    ticks_per_nanosecond();
    double rate = ticks_per_nanosecond();
    printf("mitbench-syscalls %s\n", TICK);
    for (char **name = argv + 3; *name; name++) {
        size_t i = 0, known = sizeof probes / sizeof *probes;
        while (i < known && strcmp(probes[i].name, *name))
            i++;
        errno = EINVAL;
        must(i < known, *name);
        long done;
        double timer = mean_ticks(nothing, 0, &done);
        double spent = probes[i].probe ? mean_ticks(probes[i].probe, probes[i].bytes, &done) - timer
                                       : switch_ticks(timer, &done);
        printf("%s %.2f %.2f %ld\n", *name, spent / rate, spent, done);
        fflush(stdout);
    }
    return 0;
}
