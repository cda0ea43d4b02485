"""Start-up files, login shells and sudo, behind a real sshd on loopback."""

from mitbench.runner.job import Job, run_job
from tests.test_ssh import host_for


def test_a_job_does_not_read_bashrc_again(sshd):
    (sshd.folder / ".bashrc").write_text("echo Welcome; echo noise >&2")
    sshd.restart('ForceCommand SHLVL=0 exec sh -c "$SSH_ORIGINAL_COMMAND"')
    with host_for(sshd) as host:
        host.open()
        output = run_job(host, Job("echo out; bash -c 'echo err >&2'", 60)).output
    assert (output.stdout, output.stderr) == ("out\n", "err\n")
