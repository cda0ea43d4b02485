/* Turns on a mitigation for one command and all its children. Needs no privileges.
 *
 *   restrain ssbd|stibp COMMAND...
 */
#include "probe.h"

#include <sys/prctl.h>

/* From linux/prctl.h, which an old system has without these. */
enum { GET = 52, SET = 53, STORE_BYPASS = 0, INDIRECT_BRANCH = 1, PER_TASK = 1, DISABLE = 4 };

int main(int argc, char **argv)
{
    errno = EINVAL;
    must(argc > 2, "ssbd|stibp COMMAND...");
    unsigned long which = strcmp(argv[1], "ssbd") == 0 ? STORE_BYPASS : INDIRECT_BRANCH;
    must(prctl(SET, which, (unsigned long)DISABLE, 0UL, 0UL) == 0, argv[1]);
    /* The call also succeeds where every process has the mitigation already. */
    int state = prctl(GET, which, 0UL, 0UL, 0UL);
    errno = ENXIO;
    must(state == (PER_TASK | DISABLE), argv[1]);
    execvp(argv[2], argv + 2);
    must(0, argv[2]);
}
