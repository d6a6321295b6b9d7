#include "cmd/sbx-microvm/machine.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/sbx-microvm/runner.h"
#include "kernel/unixsock.h"
#include "microvm/layout.h"

enum { MIB = 1 << 20, MAX_STATE_BYTES = 16 * MIB, DEFAULT_LIMIT = 1024 * MIB };

#define MIGRATED "\"status\": \"completed\""

/* Sends a QMP command, with a descriptor unless that is -1, and reads up to a line with `word`. */
static int ask(struct machine *m, const char *command, const char *arguments, int fd,
	       const char *word, struct error *err)
{
	const char *text = arena_printf(m->arena, "{\"execute\":\"%s\",\"arguments\":{%s}}\n",
					command, arguments);
	char line[1024];

	if (unixsock_send(fileno(m->control), text, strlen(text), fd, err) < 0)
		return error_set(err, EPIPE, "QEMU has stopped");
	while (word && fgets(line, sizeof line, m->control)) {
		if (strstr(line, "\"error\"") || strstr(line, "\"failed\""))
			return error_set(err, EIO, "QEMU refused %s: %s", command, line);
		if (strstr(line, word))
			return 0;
	}
	return word ? error_set(err, EPIPE, "QEMU has stopped") : 0;
}

static int order(struct machine *m, const char *command, const char *arguments, struct error *err)
{
	return ask(m, command, arguments, -1, "\"return\"", err);
}

static int open_pair(int type, int *near_fd, int *far_fd, struct error *err)
{
	int fds[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | type, 0, fds) < 0)
		return error_sys(err, "make a socket for QEMU");
	*near_fd = fds[0];
	*far_fd = fds[1];
	return 0;
}

/*
 * Starts a migration, and returns the socket that it goes through.  The memory is left out of it:
 * loading would touch every page of a shared mapping, and so use it all at once.
 */
static int migrate(struct machine *m, const char *command, struct error *err)
{
	AUTO_FD int fd = -1, far_fd = -1;

	TRY(open_pair(0, &fd, &far_fd, err));
	TRY(order(m, "migrate-set-capabilities",
		  "\"capabilities\":[{\"capability\":\"x-ignore-shared\",\"state\":true},"
		  "{\"capability\":\"events\",\"state\":true}]",
		  err));
	TRY(ask(m, "getfd", "\"fdname\":\"state\"", far_fd, "\"return\"", err));
	TRY(order(m, command, "\"uri\":\"fd:state\"", err));
	return fd_take(&fd);
}

/* Copies all but the holes. */
static int copy_memory(int from_fd, int to_fd, struct error *err)
{
	for (off_t at = 0; (at = lseek(from_fd, at, SEEK_DATA)) >= 0;) {
		off_t end = lseek(from_fd, at, SEEK_HOLE);

		if (end < 0 || lseek(to_fd, at, SEEK_SET) < 0 ||
		    sendfile(to_fd, from_fd, &at, (size_t)(end - at)) <= 0)
			return error_sys(err, "copy the VM's memory");
	}
	return errno == ENXIO ? 0 : error_sys(err, "copy the VM's memory");
}

static const char *path_of(const struct machine *m, const char *name)
{
	return path_from(m->arena, m->dir, name);
}

/* While QEMU starts. */
static int load_memory(struct machine *m, struct error *err)
{
	AUTO_FD int fd = open(path_of(m, MICROVM_MEMORY), O_RDONLY | O_CLOEXEC);
	return fd < 0 ? error_sys(err, "open the saved VM") : copy_memory(fd, m->memory_fd, err);
}

static int load_state(struct machine *m, struct error *err)
{
	struct file_text state;

	TRY(file_read(m->arena, AT_FDCWD, path_of(m, MICROVM_STATE), MAX_STATE_BYTES, &state, err));
	AUTO_FD int fd = migrate(m, "migrate-incoming", err);
	TRY(fd);
	TRY(unixsock_send(fd, state.data, state.size, -1, err));
	fd_drop(&fd);
	return ask(m, "query-migrate", "", -1, MIGRATED, err);
}

int machine_save(struct machine *m, struct error *err)
{
	struct file_text state;
	struct stat st;

	TRY(order(m, "stop", "", err));
	AUTO_FD int fd = migrate(m, "migrate", err);
	TRY(fd);
	TRY(file_read_fd(m->arena, fd, "the VM's state", MAX_STATE_BYTES, &state, err));
	TRY(ask(m, "query-migrate", "", -1, MIGRATED, err));

	const char *path = path_of(m, MICROVM_MEMORY);
	AUTO_FD int memory_fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	if (memory_fd < 0 || fstat(m->memory_fd, &st) < 0 || ftruncate(memory_fd, st.st_size) < 0)
		return error_sys(err, "write %s", path);
	TRY(copy_memory(m->memory_fd, memory_fd, err));
	return file_replace(AT_FDCWD, path_of(m, MICROVM_STATE), 0644, state.data, state.size, err);
}

/* The guest's kernel takes a fixed part, and a sixty-fourth for its page tables and records. */
static uint64_t memory_for(uint64_t limit)
{
	return ((limit + limit / 32) / MIB + 96) * MIB;
}

/* An emulated guest reads the host's counter, but has no steady clock to measure its rate by. */
static uint64_t counter_khz(void)
{
#ifdef __x86_64__
	enum { SPAN_US = 50000, SHARP_US = 2 };
	uint64_t ticks[2];
	int64_t us[2];

	for (int i = 0; i < 2; i++) {
		usleep(i * SPAN_US);
		for (int64_t slack = SHARP_US; us[i] = clock_now_us(),
			     ticks[i] = __builtin_ia32_rdtsc(), clock_now_us() - us[i] > slack;)
			slack++;
	}
	return (ticks[1] - ticks[0]) * 1000 / (uint64_t)(us[1] - us[0]);
#else
	return 0;
#endif
}

static const char *kernel_line(const struct machine *m)
{
	/* Without its hot-plug driver the port takes a device at once, when init asks for a scan.
	 */
	static const char common[] = "console=ttyS0 quiet loglevel=3 panic=-1 reboot=t "
				     "cryptomgr.notests pcie_ports=compat";

	/*
	 * An emulated CPU does not speculate, and may stall for any length of time.  Before QEMU 8,
	 * its cmpxchg16b can leave garbage in the flags, and an interrupt then is a panic.
	 */
	return m->kvm ? common :
			arena_printf(m->arena,
				     "%s mitigations=off no_timer_check tsc=reliable "
				     "clearcpuid=cx16 tsc_early_khz=%" PRIu64,
				     common, counter_khz());
}

static const char *const *command_line(const struct machine *m, uint64_t memory, bool saved,
				       int control_fd, int port_fd)
{
	struct arena *arena = m->arena;
	LIST(const char *) argv = { 0 };
	const char *const options[][2] = {
		{ "-machine", "microvm,pcie=on,rtc=on,memory-backend=memory" },
		{ "-accel", m->kvm ? "kvm" : "tcg,thread=single,tb-size=64" },
		{ "-cpu", m->kvm ? "host" : "Nehalem,-spec-ctrl" },
		{ "-m", arena_printf(arena, "%" PRIu64 "M", memory / MIB) },
		{ "-object", arena_printf(arena,
					  "memory-backend-file,id=memory,share=on,size=%" PRIu64
					  ",mem-path=/proc/self/fd/%d",
					  memory, m->memory_fd) },
		{ "-nodefaults", "-no-user-config" },
		{ "-no-reboot", "-S" },
		{ "-display", "none" },
		{ "-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny" },
		{ "-serial", "stdio" },
		{ "-chardev", arena_printf(arena, "socket,id=control,fd=%d", control_fd) },
		{ "-mon", "control,mode=control" },
		{ "-chardev", arena_printf(arena, "socket,id=link,fd=%d", port_fd) },
		{ "-device", "virtio-serial-device,max_ports=2" },
		{ "-device", "virtserialport,chardev=link,nr=1" },
		{ "-device", "pcie-root-port,id=bay,power_controller_present=off" },
		{ "-chardev", m->files_fd < 0 ?
				      NULL :
				      arena_printf(arena, "socket,id=files,fd=%d", m->files_fd) },
		{ "-kernel", saved ? NULL : path_of(m, MICROVM_KERNEL) },
		{ "-initrd", saved ? NULL : path_of(m, MICROVM_INITRAMFS) },
		{ "-append", saved ? NULL : kernel_line(m) },
		{ "-incoming", saved ? "defer" : NULL },
	};

	*LIST_PUSH(arena, &argv) = MICROVM_QEMU;
	ARRAY_EACH(option, options)
		for (int i = 0; (*option)[1] && i < 2; i++)
			*LIST_PUSH(arena, &argv) = (*option)[i];
	return argv.items;
}

static int start_qemu(struct machine *m, uint64_t memory, bool saved, struct error *err)
{
	AUTO_FD int control_fd = -1, far_control_fd = -1, port_fd = -1;

	m->memory_fd = memfd_create("memory", MFD_CLOEXEC);
	if (m->memory_fd < 0 || ftruncate(m->memory_fd, (off_t)memory) < 0)
		return error_sys(err, "make the VM's memory");
	TRY(open_pair(0, &control_fd, &far_control_fd, err));
	TRY(open_pair(SOCK_NONBLOCK, &m->link_fd, &port_fd, err));
	m->control = fdopen(fd_take(&control_fd), "r");
	if (!m->control)
		return error_sys(err, "make a socket for QEMU");

	int fds[] = { m->memory_fd, far_control_fd, port_fd, m->files_fd };
	m->pid = runner_spawn(command_line(m, memory, saved, far_control_fd, port_fd), m->output_fd,
			      fds, COUNT_OF(fds), err);
	return m->pid < 0 ? m->pid : 0;
}

int machine_start(struct machine *m, struct error *err)
{
	uint64_t memory = microvm_saved_memory(m->arena, m->dir);
	bool saved = memory >= memory_for(m->memory_limit);

	TRY(start_qemu(m, saved ? memory : memory_for(m->memory_limit ?: DEFAULT_LIMIT), saved,
		       err));
	if (saved)
		TRY(load_memory(m, err));
	TRY(order(m, "qmp_capabilities", "", err));
	if (saved)
		TRY(load_state(m, err));
	if (m->files_fd >= 0)
		TRY(order(m, "device_add",
			  "\"driver\":\"vhost-user-fs-pci\",\"bus\":\"bay\",\"chardev\":\"files\","
			  "\"tag\":\"root\"",
			  err));
	return order(m, "cont", "", err);
}

void machine_release(struct machine *m)
{
	if (m->control)
		fclose(m->control);
	m->control = NULL;
	fd_drop(&m->memory_fd);
	fd_drop(&m->files_fd);
	fd_drop(&m->output_fd);
}
