/* The confinement of gateways from other processes. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernel/process.h"
#include "seccomp/confine.h"
#include "unit.h"

enum { WAYS = 5 };

/* Returns in how many of WAYS ways the caller can act on `other`, a fork of the same program. */
static int count_ways(pid_t other, int other_pidfd)
{
	static char byte;
	struct iovec part = { &byte, 1 };
	struct rlimit files;
	int ends[2];

	return (kill(other, 0) == 0) + (process_signal(other_pidfd, 0, err) == 0) +
	       (pipe(ends) == 0 && fcntl(ends[0], F_SETOWN, other) == 0) +
	       (prlimit(other, RLIMIT_NOFILE, NULL, &files) == 0) +
	       (process_vm_readv(other, &part, 1, &part, 1, 0) == 1);
}

/* Runs count_ways() in a child process, on a child of that process, which has the same user. */
static int count_ways_in_child(bool confined)
{
	int status, pidfd, ends[2];
	pid_t pid = fork();

	if (pid == 0) {
		if ((confined && confine_apart(getpid(), err) < 0) || pipe(ends) < 0)
			_exit(100);
		pid_t other = process_fork(0, -1 /* cgroup_fd */, &pidfd, err);
		if (other == 0) { /* waits until its parent has exited */
			close(ends[1]);
			_exit((int)read(ends[0], &status, 1));
		}
		_exit(other < 0 || kill(getpid(), 0) < 0 ? 100 : count_ways(other, pidfd));
	}
	CHECK(waitpid(pid, &status, 0) == pid && WIFEXITED(status), "the child did not exit");
	return WEXITSTATUS(status);
}

TEST(confine_keeps_a_process_from_others_of_its_own_user)
{
	if (count_ways_in_child(false) != WAYS)
		unit_skip("processes cannot read their children here, so there is no control");
	assert_int_equal(count_ways_in_child(true), 0);
}
