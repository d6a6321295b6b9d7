/* Giving up privilege, waiting to be started, and the last restrictions before the program. */
#include <fcntl.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/poll.h"
#include "kernel/fds.h"
#include "kernel/inroot.h"
#include "kernel/process.h"
#include "launch/internal.h"
#include "launch/opener.h"

/*
 * Returns CAP_SYS_ADMIN if a seccomp filter must be loaded without no_new_privs, and otherwise 0.
 * The program does not inherit the capability, because execve() drops it.
 */
static uint64_t caps_for_seccomp(const struct plan_process *process)
{
	bool filtered = process->filters[0].length || process->filters[1].length;
	return filtered && !process->no_new_privs ? CAP_BIT(CAP_SYS_ADMIN) : 0;
}

int confine_tuning(struct child *c, struct error *err)
{
	const struct plan_process *process = &c->plan->process;

	if (process->scheduler)
		TRY(tuning_set_scheduler(process->scheduler, err));
	if (process->final_cpus)
		TRY(tuning_set_affinity(process->final_cpus, err));
	if (process->memory_policy)
		TRY(tuning_set_memory_policy(process->memory_policy, err));
	if (process->personality && personality(*process->personality) < 0)
		return error_sys(err, "apply linux.personality");
	if (process->new_keyring) {
		TRY(lsm_label_keys(c->proc_fd, &process->labels, err));
		TRY(tuning_new_keyring(err));
	}
	return lsm_label_exec(c->proc_fd, &process->labels, err);
}

/*
 * Enters process.cwd, resolved inside the root so that it cannot be on the host (CVE-2024-21626).
 */
static int enter_cwd(const struct child *c, struct error *err)
{
	const char *cwd = c->plan->process.cwd;

	AUTO_FD int fd = inroot_open(c->root_fd, cwd, O_PATH | O_DIRECTORY, err);
	if (fd < 0 || fchdir(fd) < 0)
		return error_sys(err, "chdir to cwd (\"%s\")", cwd);
	return 0;
}

int confine_identity(struct child *c, struct error *err)
{
	const struct plan_process *process = &c->plan->process;
	uint64_t reserve = caps_for_seccomp(process);

	/* network_seal() needs these to leave the decoy. */
	if (c->plan->decoy_network)
		reserve |= CAP_BIT(CAP_SYS_ADMIN) | CAP_BIT(CAP_NET_ADMIN);

	/* Try before and after the change of user: only one of the two may have access to cwd. */
	int entered = enter_cwd(c, err);
	if (entered != -EACCES)
		TRY(entered);
	TRY(creds_switch(&process->creds, reserve, err));
	if (entered < 0)
		TRY(enter_cwd(c, err));

	/*
	 * A change of user resets the dumpable flag and the parent-death signal, so set them here.
	 */
	if ((process->no_new_privs && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0) ||
	    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ||
	    (c->launch->foreground && prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0))
		return error_sys(err, "confine the process");
	return 0;
}

/* Duplicates extra_fd as PROGRAM_EXTRA_FD.  If one of `kept` has that number, it is moved first. */
static int place_extra_fd(int extra_fd, int *const *kept, size_t count, struct error *err)
{
	for (size_t i = 0; i < count; i++)
		if (*kept[i] == PROGRAM_EXTRA_FD &&
		    (*kept[i] = fcntl(*kept[i], F_DUPFD_CLOEXEC, 0)) < 0)
			return error_sys(err, "pass a descriptor to the program");

	/* If it has that number already, dup2() does nothing, and so leaves FD_CLOEXEC set. */
	if (dup2(extra_fd, PROGRAM_EXTRA_FD) < 0 || fcntl(PROGRAM_EXTRA_FD, F_SETFD, 0) < 0)
		return error_sys(err, "pass a descriptor to the program");
	return 0;
}

int confine_descriptors(struct child *c, struct error *err)
{
	int *const kept[] = { &c->channel_fd, &c->start_fd,   &c->monitor_fd,
			      &c->sealed_fd,  &c->netlink_fd, &c->opener_fd };
	int extra_fd = c->launch->program_fds[PROGRAM_EXTRA_FD];
	int preserved = extra_fd >= 0 ? 1 : c->plan->process.preserved_fds;
	int numbers[COUNT_OF(kept)];

	if (!c->plan->decoy_network)
		fd_drop(&c->netlink_fd);
	if (extra_fd >= 0)
		TRY(place_extra_fd(extra_fd, kept, COUNT_OF(kept), err));
	for (size_t i = 0; i < COUNT_OF(kept); i++)
		numbers[i] = *kept[i];
	c->root_fd = c->proc_fd = -1; /* closed below, with all the others */
	return fds_close_from(3 + preserved, numbers, COUNT_OF(numbers), err);
}

static void exit_on_signal(int signal)
{
	_exit(128 + signal);
}

/* Adds the handlers with which `kill` ends a waiting init.  Pid 1 gets no signal without one. */
static void handle_endings(void)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };

	process_reset_signals();
	ARRAY_EACH(ending, endings)
		signal(*ending, exit_on_signal);
}

static int wait_for_start(struct child *c, struct error *err)
{
	AUTO_FD int start_fd = c->start_fd;

	fd_drop(&c->channel_fd);
	struct pollfd fds[] = { { start_fd, POLLIN }, { c->opener_fd, POLLIN } };
	while (c->opener_fd >= 0 && poll_until(fds, COUNT_OF(fds), 0 /* no deadline */) > 0 &&
	       !fds[0].revents)
		opener_serve(c->opener_fd);
	c->channel_fd = accept4(start_fd, NULL, NULL, SOCK_CLOEXEC);
	if (c->channel_fd < 0)
		return error_sys(err, "wait to be started");

	/*
	 * Fail if `start` dies: it may have removed the socket, so no other `start` could connect.
	 */
	return child_wait_for_proceed(c->channel_fd, NULL /* passed_fd */, err);
}

int confine_wait_for_start(struct child *c, struct error *err)
{
	/* Once `create` has this message, it may return before init runs again. */
	if (c->start_fd >= 0)
		handle_endings();
	TRY(message_send_body(CHANNEL(c->channel_fd), MESSAGE_CREATED,
			      c->sealed_fd < 0 ? 0 : c->sealed_fd, &c->sealed_network,
			      sizeof c->sealed_network, err));
	TRY(child_wait_for_proceed(c->channel_fd, NULL /* passed_fd */, err));
	return c->start_fd < 0 ? 0 : wait_for_start(c, err);
}

/*
 * Applies the capabilities, rlimits, umask and seccomp filters.  A filter's listener is sent to the
 * monitor or a seccomp agent.  If channel_fd is -1 it is not sent, and the system calls that it
 * would handle fail with ENOSYS.
 */
static int restrict_self(const struct child *c, int channel_fd, struct error *err)
{
	const struct plan_process *process = &c->plan->process;

	TRY(creds_set_caps(&process->creds, caps_for_seccomp(process), err));
	LIST_EACH(limit, process->rlimits)
		TRY(tuning_set_rlimit(limit, err));
	umask(process->umask);
	process_reset_signals();

	ARRAY_EACH(filter, process->filters) {
		int listener_fd = filter->length ? filter_load(filter, err) : 0;

		TRY(listener_fd);
		if (!(filter->flags & SECCOMP_FILTER_FLAG_NEW_LISTENER) || channel_fd < 0)
			continue;
		if (process->notifies_monitor) {
			TRY(child_send_to_monitor(c, MESSAGE_LISTENER, 0, listener_fd, err));
		} else {
			TRY(message_send(CHANNEL(channel_fd), MESSAGE_LISTENER, 0, listener_fd,
					 err));
			TRY(child_wait_for_proceed(channel_fd, NULL /* passed_fd */, err));
		}
	}
	return 0;
}

static int restrict_hook(const void *context, struct error *err)
{
	return restrict_self(context, -1 /* channel_fd */, err);
}

/* The startContainer hooks come from the image, so they are confined like the workload. */
int confine_hooks(struct child *c, struct error *err)
{
	return hooks_run_inside(c, &c->plan->start_container, OCI_CREATED, restrict_hook, err);
}

int confine_filters(struct child *c, struct error *err)
{
	return restrict_self(c, c->channel_fd, err);
}
