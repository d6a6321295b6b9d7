/*
 * sbx-fork.so: the loop of a pool's template, which forks the interpreter into one sandbox after
 * another.  pool/template.h gives the design, and protocol/fork_order.h the messages.
 *
 * Each order takes three processes, of which only the last is a copy of the template's memory:
 *
 *     the first    joins the user and pid namespaces, since only its children can be in the latter
 *     the second   starts a session and exits, which makes its child a child of the sandbox's init
 *     the third    joins the other namespaces, gives up its capabilities, and returns to Python
 *
 * The library must work with glibc and with musl, so it calls only functions that both have.
 */
#undef _FORTIFY_SOURCE /* musl lacks the checking functions */

#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol/fork_order.h"

enum { ORDER_FD = 3, MAX_FDS = FORK_FDS + 1 /* the file for the label */ };

/*
 * Serves orders from descriptor 3, and returns only in each child, which is then confined.  Exits
 * when the socket closes.  The caller must have one thread, and no descriptor above 3.
 */
void sbx_serve_forks(void);

static struct fork_order order;
static int fds[MAX_FDS];
static size_t fd_count;

static void reply(int32_t code)
{
	send(fds[FORK_REPLY], &code, sizeof code, MSG_NOSIGNAL);
}

/* Reports errno and exits, if a call has failed. */
static void check(long result)
{
	if (result >= 0)
		return;
	reply(errno);
	_exit(1);
}

/* Receives a packet and returns its size, or exits.  Its descriptors are appended to `fds`. */
static size_t receive(int socket_fd, void *data, size_t size)
{
	static union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof fds)];
	} control;
	struct iovec part = { data, size };
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof control };
	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(socket_fd, &message, 0));
	size_t count =
		message.msg_controllen ? (control.header.cmsg_len - CMSG_LEN(0)) / sizeof *fds : 0;

	if (got <= 0 || message.msg_flags & (MSG_TRUNC | MSG_CTRUNC) || fd_count + count > MAX_FDS)
		_exit(1);
	for (size_t i = 0; i < count; i++)
		fds[fd_count++] = ((const int *)CMSG_DATA(&control.header))[i];
	return (size_t)got;
}

static void close_order(void)
{
	while (fd_count)
		close(fds[--fd_count]);
}

/* Takes the order's ids and capabilities, in place of all those that the user namespace gave. */
static void drop_privileges(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[] = {
		{ (uint32_t)order.effective, (uint32_t)order.permitted },
		{ (uint32_t)(order.effective >> 32), (uint32_t)(order.permitted >> 32) },
	};

	for (unsigned long cap = 0; cap < 64; cap++) {
		if (order.bounding >> cap & 1 || prctl(PR_CAPBSET_DROP, cap, 0, 0, 0) == 0)
			continue;
		check(errno == EINVAL ? 0 : -1);
		break; /* past the last capability of this kernel */
	}
	check(syscall(SYS_setgroups, order.group_count, order.groups));
	check(syscall(SYS_setresgid, order.gid, order.gid, order.gid));
	check(syscall(SYS_setresuid, order.uid, order.uid, order.uid));
	check(syscall(SYS_capset, &header, sets));
}

static void become_workload(void)
{
	char command[256];

	check(setpgid(0, 0));
	for (size_t i = FORK_OTHERS; i < fd_count; i++)
		check(setns(fds[i], 0));
	reply(0);
	size_t size = receive(fds[FORK_REPLY], command, sizeof command);

	/* The new label forbids dropping privileges, and no_new_privs forbids a new label. */
	drop_privileges();
	if (size > 1)
		check(write(fds[fd_count - 1], command, size));
	check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	check(prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)); /* which the change of user has cleared */
	check(chdir(order.cwd));
	for (int fd = 0; fd <= ORDER_FD; fd++)
		check(dup2(fds[FORK_PROGRAM + fd], fd));
	reply(0);
	close_order();
}

/*
 * Waits for a child that shared the template's memory, and exits if a signal has killed it.  That
 * child may have held libc's locks.
 */
static void reap(pid_t pid)
{
	int status = 0;

	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	if (WIFSIGNALED(status))
		syscall(SYS_kill, getpid(), SIGKILL);
}

/* Runs in the first process, and returns only in the third. */
static __attribute__((noinline)) void enter_sandbox(void)
{
	check(setns(fds[FORK_USER], CLONE_NEWUSER));
	check(setns(fds[FORK_PID], CLONE_NEWPID));

	/* NOLINTBEGIN(*vfork,*Vfork): the parent waits, and its children never return into it */
	pid_t second = vfork();
	check(second);
	if (second) {
		reap(second);
		_exit(0);
	}
	check(setsid());
	pid_t third = fork();
	check(third);
	if (third)
		_exit(0);
	/* NOLINTEND(*vfork,*Vfork) */
}

void sbx_serve_forks(void)
{
	for (;; close_order()) {
		if (receive(ORDER_FD, &order, sizeof order) != sizeof order || !fd_count)
			_exit(1); /* the runtime is from another release */
		if (fd_count < FORK_OTHERS) {
			reply(0);
			continue;
		}

		/* NOLINTBEGIN(*vfork,*Vfork): as in enter_sandbox() */
		pid_t first = vfork();
		if (first == 0) {
			enter_sandbox();
			become_workload();
			return;
		}
		/* NOLINTEND(*vfork,*Vfork) */
		if (first < 0)
			reply(errno);
		else
			reap(first);
	}
}
