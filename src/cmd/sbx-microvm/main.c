/*
 * The command line of sbx-microvm: that of a runner (protocol/runner_spec.h), or `save DIR SIZE
 * CPUS`, with which prepare-microvm saves a booted VM.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"
#include "cmd/sbx-microvm/internal.h"
#include "kernel/process.h"
#include "kernel/unixsock.h"
#include "microvm/layout.h"

enum { CONNECT_TIMEOUT_MS = 20000, DEFAULT_PERIOD_US = 100000 };

/* The VM gets a CPU for each that the quota could keep busy, as far as the host has them. */
static struct machine_needs needs_of(const struct runner_spec *spec)
{
	const struct oci_resources *resources = &spec->config.os.resources;
	uint64_t quota = (uint64_t)MAX(resources->cpu.quota.value, 0);
	uint64_t period = resources->cpu.period.value ?: DEFAULT_PERIOD_US;
	size_t most = MIN(process_count_cpus(), MICROVM_MAX_CPUS);

	return (struct machine_needs){
		.memory_limit = (uint64_t)MAX(resources->memory.limit.value, 0),
		.cpus = (unsigned)MIN(howmany(quota, period), most),
		.network = !spec->sealed_network,
	};
}

/* Forks the VM server, and returns a socket that is connected to it. */
static int start_server(struct machine_needs needs, int inherited_fd, struct error *err)
{
	AUTO_FD int dir_fd = open(SERVER_SOCKET_DIR, O_PATH | O_CLOEXEC);
	int fds[2];

	umask(077); /* an exec's runner connects as root; QEMU, as nobody, cannot */
	AUTO_FD int listener_fd = unixsock_listen(dir_fd, SERVER_SOCKET, SOCK_SEQPACKET, err);
	TRY(listener_fd);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds) < 0)
		return error_sys(err, "make a socket for the VM server");

	pid_t pid = fork();
	close(pid == 0 ? fds[0] : fds[1]);
	if (pid == 0) {
		fd_drop(&inherited_fd);
		vm_server_main(fds[1], listener_fd, needs);
	}
	return pid < 0 ? error_sys(err, "start the VM server") : fds[0];
}

/*
 * Exceeds the memory limit of the jail, the container around QEMU, in a child process.  The verdict
 * and an engine's "OOMKilled" come from the jail's cgroup, which does not see the limits inside the
 * guest.  So a limit that was hit in the guest is hit again here.  A guest that reports a false hit
 * gains nothing that it could not get by using the memory itself.
 */
static void hit_memory_limit(uint64_t limit)
{
	pid_t pid = fork();

	if (pid == 0) {
		for (uint64_t used = 0; used < limit + MICROVM_MEMORY_OVERHEAD; used += 16 << 20) {
			char *block = mmap(NULL, 16 << 20, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
					   -1, 0);
			if (block != MAP_FAILED)
				memset(block, 1, 16 << 20);
		}
		_exit(0);
	}
	waitpid(pid, NULL, 0);
}

/* Exceeds the jail's limit of tasks, for the same reason.  Zombies count towards the limit. */
static void hit_pids_limit(void)
{
	for (int count = 0; count < MICROVM_PIDS; count++) {
		pid_t pid = fork();
		if (pid == 0)
			_exit(0);
		if (pid < 0)
			return; /* the limit has refused it */
	}
}

/* Connects to the VM server.  Retries, since the container may have only just started. */
static int connect_to_server(struct error *err)
{
	struct backoff backoff = { 0 };

	do {
		int fd = unixsock_connect(AT_FDCWD, SERVER_SOCKET_DIR "/" SERVER_SOCKET,
					  SOCK_SEQPACKET, err);
		if (fd >= 0)
			return fd;
	} while (backoff_wait(&backoff, CONNECT_TIMEOUT_MS));
	return error_add(err, "the VM is not running; start the container first");
}

static int run(int argc, char **argv, struct frame_exit *exit, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	struct runner_spec spec;
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	TRY(runner_load_spec(&arena, argc, argv, &spec, err));

	struct machine_needs needs = needs_of(&spec);
	AUTO_FD int server_fd =
		spec.exec ? connect_to_server(err) : start_server(needs, spec.extra_fd, err);
	TRY(server_fd);
	TRY(drop_privileges(err));
	TRY(vm_client_run(&arena, server_fd, &spec, exit, err));
	if (*exit->text)
		return error_set(err, EIO, "%s", exit->text);
	/* An update can have raised the limit as far as the saved VM's size. */
	if (!spec.exec && exit->hits & EXIT_HIT_MEMORY && needs.memory_limit)
		hit_memory_limit(
			MAX(needs.memory_limit, microvm_saved_memory(&arena, MICROVM_DIR)));
	if (!spec.exec && exit->hits & EXIT_HIT_PIDS)
		hit_pids_limit();
	return 0;
}

static int save(const char *dir, const char *size, const char *cpus, struct error *err)
{
	uint64_t memory_limit, count;

	signal(SIGPIPE, SIG_IGN);
	TRY(number_parse_size(size, &memory_limit, err));
	if (number_parse(cpus, MICROVM_MAX_CPUS, &count, err) < 0 || !count)
		return error_set(err, EINVAL, "--cpus: expected a number from 1 to %d",
				 MICROVM_MAX_CPUS);
	return vm_boot_and_save(dir, (struct machine_needs){ memory_limit, (unsigned)count }, err);
}

int main(int argc, char **argv)
{
	bool saving = argc == 5 && text_equal(argv[1], "save");
	struct frame_exit exit = { 0 };
	struct error err;

	if ((saving ? save(argv[2], argv[3], argv[4], &err) : run(argc, argv, &exit, &err)) < 0)
		runner_fail(exit.code ?: RUNNER_NO_BACKEND, &err);
	runner_exit(exit.signal ?: W_EXITCODE(exit.code, 0));
}
