/* Times loads from a few pages: when the TLB has them, when it has not, and after system calls.
 *
 *   tlb SECONDS REPETITIONS LIMIT OTHER_PAGES
 *
 * Prints a line for each case: its name, how many loads took over LIMIT ticks, then TICKS:COUNT.
 */
#include "probe.h"

#define TEST_PAGES 4
/* In pages. A prefetcher, or one TLB entry for several pages, must not reach a test page. */
#define APART 64

enum { HIT, MISS, GETPID, MMAP, MUNMAP, CASES };
static const char *names[CASES] = {"hit", "miss", "getpid", "mmap", "munmap"};

static volatile char *tests, *others;
static long page, other_pages;

/* Many addresses for one physical page: touching them empties the TLB, but not the data cache. */
static void map_others(void)
{
    char name[] = "tlb-XXXXXX";
    int file = mkstemp(name);
    must(file >= 0 && unlink(name) == 0 && write(file, "x", 1) == 1, "a file in this folder");
    others = map(other_pages * page);
    for (long i = 0; i < other_pages; i++) {
        void *at = (char *)others + i * page;
        must(mmap(at, page, PROT_READ, MAP_SHARED | MAP_FIXED, file, 0) == at, "mmap");
    }
}

/* Each in a cache set of its own. */
static volatile char *test_line(int number) { return tests + (number + 1) * (APART * page + 256); }

static uint64_t timed_load(int which, int number)
{
    char *memory = which == MUNMAP ? map(page) : NULL;
    for (int i = 0; i < TEST_PAGES; i++)
        (void)*test_line(i);
    if (which == MISS)
        for (long i = 0; i < other_pages; i++)
            (void)others[i * page];
    else if (which == GETPID)
        must(syscall(SYS_getpid) > 0, "getpid");
    else if (which == MMAP)
        memory = map(page);
    else if (which == MUNMAP)
        must(munmap(memory, page) == 0, "munmap");
    volatile char *line = test_line(number);
    uint64_t start = ticks();
    (void)*line;
    uint64_t spent = ticks() - start;
    if (which == MMAP)
        must(munmap(memory, page) == 0, "munmap");
    return spent;
}

/* An emulator has a TLB of its own, which says nothing about any CPU's. */
static int is_emulated(void)
{
#ifdef __x86_64__
    uint32_t leaf = 0x40000000, name[3];
    __asm__("cpuid" : "+a"(leaf), "=b"(name[0]), "=c"(name[1]), "=d"(name[2]));
    return memcmp(name, "TCGTCGTCGTCG", sizeof name) == 0;
#else
    return 0;
#endif
}

int main(int argc, char **argv)
{
    errno = EINVAL;
    must(argc == 5 && (other_pages = atol(argv[4])) > 0, "SECONDS REPETITIONS LIMIT OTHER_PAGES");
    uint64_t limit = atol(argv[3]);
    long (*counts)[limit + 2] = calloc(CASES, sizeof *counts);
    must(counts != NULL, "calloc");
    pin();
    page = sysconf(_SC_PAGESIZE);
    tests = map((TEST_PAGES + 2) * APART * page);
    for (int i = 0; i < TEST_PAGES; i++)
        *test_line(i) = 1;
    map_others();
    /* The cases take turns, so that a change of clock speed hits them all alike. */
    double end = seconds_now() + atof(argv[1]);
    long most = atol(argv[2]);
    for (long round = -10; round < most && (round < 20 || seconds_now() < end); round++)
        for (int which = 0; which < CASES; which++) {
            uint64_t spent = timed_load(which, labs(round) % TEST_PAGES);
            counts[which][spent > limit ? limit + 1 : spent] += round >= 0;
        }
    printf("mitbench-tlb %s %s\n", TICK, is_emulated() ? "emulated" : "native");
    for (int which = 0; which < CASES; which++) {
        printf("%s %ld", names[which], counts[which][limit + 1]);
        for (uint64_t spent = 0; spent <= limit; spent++)
            if (counts[which][spent])
                printf(" %lu:%ld", (unsigned long)spent, counts[which][spent]);
        printf("\n");
    }
    return 0;
}
