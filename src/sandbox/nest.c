#include "sandbox/nest.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/poll.h"
#include "kernel/process.h"
#include "kernel/sidechannel.h"
#include "kernel/unixsock.h"
#include "protocol/fork_order.h"

#define AUTO_NAMESPACES __attribute__((cleanup(namespace_set_close)))

enum { REPLY_TIMEOUT_MS = 30000 };

static int remount_read_only(void *init_pidfd)
{
	struct error err;

	if (setns(*(const int *)init_pidfd, CLONE_NEWNS) < 0)
		return errno;
	AUTO_FD int root_fd = open("/", O_PATH | O_CLOEXEC);
	return -mount_set_attrs(root_fd, MOUNT_READ_ONLY, true /* recursive */, &err);
}

int nest_seal_outer(const struct sandbox *outer, struct error *err)
{
	if (process_call(remount_read_only, &(int){ outer->handle.launch.pidfd }) < 0)
		return error_sys(err, "make the sandbox's mounts read-only");
	return 0;
}

static int send_order(int order_fd, const struct fork_order *order, const int *fds, size_t count,
		      struct error *err)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(FORK_FDS * sizeof *fds)];
	} control = { .bytes = { 0 } };
	struct iovec part = { (void *)order, sizeof *order };
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = CMSG_SPACE(count * sizeof *fds) };

	control.header = (struct cmsghdr){ CMSG_LEN(count * sizeof *fds), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(&control.header), fds, count * sizeof *fds);
	return sendmsg(order_fd, &message, MSG_NOSIGNAL) < 0 ? error_sys(err, "order a fork") : 0;
}

/* Waits for a reply of 0.  Returns its sender's pid if the socket has SO_PASSCRED, or else 0. */
static pid_t receive_reply(int reply_fd, struct error *err)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(struct ucred))];
	} control = { .bytes = { 0 } };
	struct ucred sender = { 0 };
	int32_t code;
	struct iovec part = { &code, sizeof code };
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof control };

	if (!poll_readable(reply_fd, clock_now_ms() + REPLY_TIMEOUT_MS) ||
	    recvmsg(reply_fd, &message, MSG_CMSG_CLOEXEC) != sizeof code)
		return error_set(err, ESRCH, "the process that was to fork gave no answer");
	if (code) {
		errno = code > 0 && code <= EHWPOISON ? code : EPROTO;
		return error_sys(err, "fork into the sandbox");
	}
	if (control.header.cmsg_type == SCM_CREDENTIALS)
		memcpy(&sender, CMSG_DATA(&control.header), sizeof sender);
	return sender.pid;
}

static int fill_order(const struct plan_process *process, struct fork_order *order,
		      struct error *err)
{
	const struct creds *creds = &process->creds;

	if (creds->group_count > FORK_MAX_GROUPS || strlen(process->cwd) >= FORK_MAX_PATH)
		return error_set(err, E2BIG, "the user has too many groups, or cwd is too long");
	*order = (struct fork_order){ creds->bounding,  creds->permitted,
				      creds->effective, creds->uid,
				      creds->gid,       (uint32_t)creds->group_count };
	for (size_t i = 0; i < creds->group_count; i++)
		order->groups[i] = creds->groups[i];
	memcpy(order->cwd, process->cwd, strlen(process->cwd));
	return 0;
}

/* Sends the order, and closes the caller's copies of the command's descriptors. */
static int order_command(struct launch *launch, int order_fd, int reply_fd, struct error *err)
{
	static const uint32_t types[] = { CLONE_NEWUSER,   CLONE_NEWPID, CLONE_NEWNS,
					  CLONE_NEWNET,    CLONE_NEWIPC, CLONE_NEWUTS,
					  CLONE_NEWCGROUP, CLONE_NEWTIME };
	AUTO_NAMESPACES struct namespace_set namespaces = { 0 };
	int fds[FORK_FDS] = { [FORK_REPLY] = reply_fd };
	size_t count = FORK_USER;
	struct fork_order order;

	TRY(fill_order(&launch->plan->process, &order, err));
	TRY(namespace_add_process(&namespaces, launch->pid, err));
	memcpy(&fds[FORK_PROGRAM], launch->program_fds, sizeof launch->program_fds);
	ARRAY_EACH(type, types)
		if (launch->plan->created & *type)
			fds[count++] = namespace_fd(&namespaces, *type);
	TRY(send_order(order_fd, &order, fds, count, err));
	ARRAY_EACH(fd, launch->program_fds)
		fd_drop(fd);
	return 0;
}

/* Applies the settings that need the host's privileges to the forked process. */
static int adopt(const struct launch *launch, pid_t pid, struct error *err)
{
	const struct plan_process *process = &launch->plan->process;
	uint64_t namespace = pid ? namespace_inode_of(pid, CLONE_NEWPID) : 0;

	if (!namespace || namespace != namespace_inode_of(launch->pid, CLONE_NEWPID))
		return error_set(err, EPERM, "the forked process is not in the sandbox");
	TRY(cgroup_add_process(launch->cgroup, pid, err));
	if (process->final_cpus &&
	    sched_setaffinity(pid, sizeof(cpu_set_t), process->final_cpus) < 0)
		return error_sys(err, "pin the forked process");
	return process->core_scheduling ? sidechannel_separate_cores(pid, err) : 0;
}

/* Lets the forked process go on.  Its /proc is read-only, so it gets the file for its label. */
static int release(const struct launch *launch, pid_t pid, int reply_fd, struct error *err)
{
	const char *profile = launch->plan->process.labels.apparmor;

	if (!profile)
		return unixsock_send(reply_fd, ".", 1, -1 /* no fd */, err);

	const char *command = arena_printf(launch->arena, "changeprofile %s", profile);
	AUTO_FD int fd = open(arena_printf(launch->arena, "/proc/%d/attr/apparmor/current", pid),
			      O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return error_sys(err, "open the forked process's AppArmor label");
	return unixsock_send(reply_fd, command, strlen(command), fd, err);
}

int nest_fork_command(struct sandbox *inner, int order_fd, struct error *err)
{
	struct launch *launch = &inner->handle.launch;
	AUTO_FD int reply_fd = -1, far_fd = -1;

	TRY(unixsock_pair(&reply_fd, &far_fd, err));
	if (setsockopt(reply_fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) < 0)
		return error_sys(err, "ask for the forked process's pid");
	TRY(order_command(launch, order_fd, far_fd, err));
	fd_drop(&far_fd);

	pid_t pid = receive_reply(reply_fd, err);
	TRY(pid);
	TRY(adopt(launch, pid, err));
	TRY(release(launch, pid, reply_fd, err));
	TRY(receive_reply(reply_fd, err));
	return 0;
}

bool nest_outer_answers(int order_fd)
{
	AUTO_FD int reply_fd = -1, far_fd = -1;
	struct error ignored;

	if (unixsock_pair(&reply_fd, &far_fd, &ignored) < 0 ||
	    send_order(order_fd, &(struct fork_order){ 0 }, &far_fd, 1, &ignored) < 0)
		return false;
	fd_drop(&far_fd);
	return receive_reply(reply_fd, &ignored) >= 0;
}
