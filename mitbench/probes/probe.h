/* What the probes share: a fenced timer, pinning, and stopping at the first failed call. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static inline void must(int succeeded, const char *what)
{
    if (!succeeded) {
        perror(what);
        exit(1);
    }
}

static inline double seconds_now(void)
{
    struct timespec now;
    must(clock_gettime(CLOCK_MONOTONIC, &now) == 0, "clock_gettime");
    return now.tv_sec + now.tv_nsec / 1e9;
}

/* The fences keep the timed instructions between two readings. */
#if defined(__x86_64__)
#define TICK "cycles"
static inline uint64_t ticks(void)
{
    uint32_t low, high;
    __asm__ volatile("lfence; rdtsc; lfence" : "=a"(low), "=d"(high) : : "memory");
    return (uint64_t)high << 32 | low;
}
#elif defined(__aarch64__)
/* The cycle counter needs privileges. This one runs at a fixed, lower rate. */
#define TICK "ticks"
static inline uint64_t ticks(void)
{
    uint64_t now;
    __asm__ volatile("dsb ld; isb; mrs %0, cntvct_el0; isb" : "=r"(now) : : "memory");
    return now;
}
#else
#error "the probes are for x86-64 and arm64"
#endif

/* The first CPU that is allowed, which `nosmt` and `cpus` leave online. */
static inline void pin(void)
{
    cpu_set_t cpus[8];
    int cpu = 0;
    must(sched_getaffinity(0, sizeof cpus, cpus) == 0, "sched_getaffinity");
    while (!CPU_ISSET_S(cpu, sizeof cpus, cpus))
        cpu++;
    CPU_ZERO_S(sizeof cpus, cpus);
    CPU_SET_S(cpu, sizeof cpus, cpus);
    must(sched_setaffinity(0, sizeof cpus, cpus) == 0, "sched_setaffinity");
}

static inline char *map(size_t bytes)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    must(memory != MAP_FAILED, "mmap");
    return memory;
}
