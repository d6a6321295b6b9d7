/* Callers for the runtime: each job runs a command in unusual conditions. */
#include <linux/mempolicy.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "probe.h"

int job_tuned(char **args)
{
	unsigned long first_node = 1;

	syscall(SYS_set_mempolicy, MPOL_INTERLEAVE, &first_node, 2); /* needs NUMA in the kernel */
	if (personality(ADDR_NO_RANDOMIZE) >= 0 && prctl(PR_SET_TIMERSLACK, 12345, 0, 0, 0) == 0 &&
	    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0)
		execvp(args[0], args);
	perror("probe tuned");
	return 2;
}

int job_securebits(char **args)
{
	(void)args;
	printf("%d\n", prctl(PR_GET_SECUREBITS, 0, 0, 0, 0));
	return 0;
}

/* Returns whether a process that is stopped in a fork has called clone3() for another cgroup. */
static bool forks_into_cgroup(pid_t pid)
{
	char path[32], line[256] = "", *rest;

	snprintf(path, sizeof path, "/proc/%d/syscall", pid);
	FILE *file = fopen(path, "re");
	bool found =
		file && fgets(line, sizeof line, file) && strtol(line, &rest, 10) == SYS_clone3;
	if (file)
		fclose(file);

	uint64_t flags = 0;
	snprintf(path, sizeof path, "/proc/%d/mem", pid);
	file = found ? fopen(path, "re") : NULL;
	found = file && fseeko(file, (off_t)strtoull(rest, NULL, 16), SEEK_SET) == 0 &&
		fread(&flags, sizeof flags, 1, file) == 1;
	if (file)
		fclose(file);
	return found && flags & CLONE_INTO_CGROUP;
}

/*
 * Imitates a kernel that sends SIGKILL to a child of CLONE_INTO_CGROUP before clone3() returns.
 * The command is traced up to its first such call only.
 */
int job_kill_at_birth(char **args)
{
	int status = 0;
	pid_t command = fork();

	if (command == 0) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execvp(args[0], args);
		_exit(2);
	}
	while (waitpid(command, &status, 0) == command && WIFSTOPPED(status)) {
		unsigned long child = 0;
		long signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);

		ptrace(PTRACE_SETOPTIONS, command, 0, PTRACE_O_TRACEFORK);
		if (status >> 16 == PTRACE_EVENT_FORK) {
			ptrace(PTRACE_GETEVENTMSG, command, 0, &child);
			waitpid((pid_t)child, NULL, __WALL);
		}
		bool kills = child && forks_into_cgroup(command);
		if (kills) {
			kill((pid_t)child, SIGKILL);
			waitpid((pid_t)child, NULL, __WALL); /* passes the zombie to its parent */
			fputs("probe: killed a child\n", stderr);
		} else if (child) {
			ptrace(PTRACE_DETACH, (pid_t)child, 0, 0);
		}
		ptrace(kills ? PTRACE_DETACH : PTRACE_CONT, command, 0, signal);
	}
	return WIFEXITED(status) ? WEXITSTATUS(status) : 2;
}
