/* Counts the system calls of a command and its children without privileges, and slowly.
 *
 *   trace COMMAND...
 *
 * Prints like count.c. The tracer's own CPU time shows how much the command was held up.
 */
#include "probe.h"

#include <sys/ptrace.h>

int main(int argc, char **argv)
{
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                   PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
    int status;
    errno = EINVAL;
    must(argc > 1, "COMMAND...");
    pid_t child = fork();
    must(child >= 0, "fork");
    if (child == 0) {
        must(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0 && raise(SIGSTOP) == 0, "ptrace");
        execvp(argv[1], argv + 1);
        must(0, argv[1]);
    }
    must(waitpid(child, &status, 0) == child && WIFSTOPPED(status), "ptrace");
    must(ptrace(PTRACE_SETOPTIONS, child, NULL, options) == 0, "ptrace");
    double start = seconds_now(), stops = 0;
    for (pid_t thread = child; thread != child || WIFSTOPPED(status);) {
        if (WIFSTOPPED(status)) {
            /* Each new thread begins with a SIGSTOP, and each event is a SIGTRAP. */
            long signal = WSTOPSIG(status);
            int is_call = signal == (SIGTRAP | 0x80), is_ours = signal == SIGSTOP || status >> 16;
            stops += is_call;
            ptrace(PTRACE_SYSCALL, thread, NULL, is_call || is_ours ? 0 : signal);
        }
        must((thread = waitpid(-1, &status, __WALL)) > 0, "waitpid");
    }
    /* A call stops on its way in, and again on its way out. */
    fprintf(stderr, "mitbench-count calls %.0f\n", stops / 2);
    fprintf(stderr, "mitbench-count seconds %f\n", seconds_now() - start);
    fprintf(stderr, "mitbench-count tracer_seconds %f\n", (double)clock() / CLOCKS_PER_SEC);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
