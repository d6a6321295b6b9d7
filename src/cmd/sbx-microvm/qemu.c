/* Implements machine.h with QEMU.  No other file has its options or speaks its protocol, QMP. */
#include "cmd/sbx-microvm/machine.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cmd/sbx-microvm/internal.h"
#include "kernel/unixsock.h"
#include "microvm/layout.h"

enum { MIB = 1 << 20, MAX_STATE_BYTES = 16 * MIB };

#define MIGRATED "\"status\": \"completed\""

/*
 * Sends a QMP command, and passes `fd` with it unless that is -1.  Then reads up to a line that
 * contains `expected`.
 */
static int qmp_send(struct machine *m, const char *command, const char *arguments, int fd,
		    const char *expected, struct error *err)
{
	const char *text = arena_printf(m->arena, "{\"execute\":\"%s\",\"arguments\":{%s}}\n",
					command, arguments);
	char line[1024];

	if (unixsock_send(fileno(m->qmp), text, strlen(text), fd, err) < 0)
		return error_set(err, EPIPE, "QEMU has stopped");
	while (expected && fgets(line, sizeof line, m->qmp)) {
		if (strstr(line, "\"error\"") || strstr(line, "\"failed\""))
			return error_set(err, EIO, "QEMU refused %s: %s", command, line);
		if (strstr(line, expected))
			return 0;
	}
	return expected ? error_set(err, EPIPE, "QEMU has stopped") : 0;
}

static int qmp_execute(struct machine *m, const char *command, const char *arguments,
		       struct error *err)
{
	return qmp_send(m, command, arguments, -1, "\"return\"", err);
}

static int open_pair(int type, int *own_fd, int *qemu_fd, struct error *err)
{
	int fds[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | type, 0, fds) < 0)
		return error_sys(err, "make a socket for QEMU");
	*own_fd = fds[0];
	*qemu_fd = fds[1];
	return 0;
}

/*
 * Starts a migration, and returns the socket that carries the state.  The memory is left out:
 * loading it would touch every page of a shared mapping, and so allocate all of it at once.
 */
static int migrate(struct machine *m, const char *command, struct error *err)
{
	AUTO_FD int fd = -1, qemu_fd = -1;

	TRY(open_pair(0, &fd, &qemu_fd, err));
	TRY(qmp_execute(m, "migrate-set-capabilities",
			"\"capabilities\":[{\"capability\":\"x-ignore-shared\",\"state\":true},"
			"{\"capability\":\"events\",\"state\":true}]",
			err));
	TRY(qmp_send(m, "getfd", "\"fdname\":\"state\"", qemu_fd, "\"return\"", err));
	TRY(qmp_execute(m, command, "\"uri\":\"fd:state\"", err));
	return fd_take(&fd);
}

static int load_state(struct machine *m, struct error *err)
{
	struct file_text state;

	TRY(file_read(m->arena, AT_FDCWD, machine_path(m, MICROVM_STATE), MAX_STATE_BYTES, &state,
		      err));
	AUTO_FD int fd = migrate(m, "migrate-incoming", err);
	TRY(fd);
	TRY(unixsock_send(fd, state.data, state.size, -1 /* no fd */, err));
	fd_drop(&fd);
	return qmp_send(m, "query-migrate", "", -1, MIGRATED, err);
}

int machine_save(struct machine *m, struct error *err)
{
	struct file_text state;

	TRY(qmp_execute(m, "stop", "", err));
	AUTO_FD int fd = migrate(m, "migrate", err);
	TRY(fd);
	TRY(file_read_fd(m->arena, fd, "the VM's state", MAX_STATE_BYTES, &state, err));
	TRY(qmp_send(m, "query-migrate", "", -1, MIGRATED, err));
	return saved_vm_write(m, state, err);
}

/*
 * Measures the rate of the time stamp counter.  An emulated guest reads the host's counter, but has
 * no steady clock to calibrate it against.
 */
static uint64_t tsc_khz(void)
{
#ifdef __x86_64__
	enum { SPAN_US = 50000, PRECISION_US = 2 };
	uint64_t ticks[2];
	int64_t us[2];

	for (int i = 0; i < 2; i++) {
		usleep(i * SPAN_US);
		/* Read both clocks together.  If interrupted, retry with more slack. */
		for (int64_t slack = PRECISION_US;; slack++) {
			us[i] = clock_now_us();
			ticks[i] = __builtin_ia32_rdtsc();
			if (clock_now_us() - us[i] <= slack)
				break;
		}
	}
	return (ticks[1] - ticks[0]) * 1000 / (uint64_t)(us[1] - us[0]);
#else
	return 0;
#endif
}

static const char *kernel_command_line(const struct machine *m)
{
	/*
	 * pcie_ports=compat turns off the hot-plug driver.  The port then accepts a device without
	 * delay when the guest's init rescans the bus.  That init also starts the other CPUs.
	 */
	static const char common[] = "console=ttyS0 quiet loglevel=3 panic=-1 reboot=t "
				     "cryptomgr.notests pcie_ports=compat maxcpus=1";

	/*
	 * An emulated CPU does not speculate, so it needs no mitigations.  It may stall for any
	 * length of time, so timer checks are off.  cx16 is hidden because before QEMU 8,
	 * cmpxchg16b can corrupt the flags, and an interrupt at that moment causes a panic.
	 */
	return m->kvm ? common :
			arena_printf(m->arena,
				     "%s mitigations=off no_timer_check tsc=reliable "
				     "clearcpuid=cx16 tsc_early_khz=%" PRIu64,
				     common, tsc_khz());
}

static const char *const *qemu_argv(const struct machine *m, int control_fd, int port_fd)
{
	bool saved = m->restores;
	struct arena *arena = m->arena;
	LIST(const char *) argv = { 0 };
	const char *const options[][2] = {
		{ "-machine", "microvm,pcie=on,rtc=on,memory-backend=memory" },
		{ "-accel", m->kvm ? "kvm" : "tcg,thread=single,tb-size=64" },
		/* Without arat, the guest's timer would go on ticking while it is idle. */
		{ "-cpu", m->kvm ? "host" : "Nehalem,-spec-ctrl,+arat" },
		{ "-m", arena_printf(arena, "%" PRIu64 "M", m->memory / MIB) },
		{ "-smp", arena_printf(arena, "%u", m->cpus) },
		{ "-object", arena_printf(arena,
					  "memory-backend-file,id=memory,share=on,size=%" PRIu64
					  ",mem-path=/proc/self/fd/%d",
					  m->memory, m->memory_fd) },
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
		{ "-device", "virtio-balloon-device,free-page-reporting=on" },
		{ "-device", "pcie-root-port,id=bay,power_controller_present=off" },
		{ "-device", "pcie-root-port,id=net-bay,slot=1,power_controller_present=off" },
		{ "-chardev", m->virtiofsd_fd < 0 ? NULL :
						    arena_printf(arena, "socket,id=files,fd=%d",
								 m->virtiofsd_fd) },
		{ "-kernel", saved ? NULL : machine_path(m, MICROVM_KERNEL) },
		{ "-initrd", saved ? NULL : machine_path(m, MICROVM_INITRAMFS) },
		{ "-append", saved ? NULL : kernel_command_line(m) },
		{ "-incoming", saved ? "defer" : NULL },
	};

	*LIST_PUSH(arena, &argv) = MICROVM_QEMU;
	/* An option whose value is NULL is left out. */
	ARRAY_EACH(option, options)
		for (int i = 0; (*option)[1] && i < 2; i++)
			*LIST_PUSH(arena, &argv) = (*option)[i];
	return argv.items;
}

static int start_qemu(struct machine *m, struct error *err)
{
	AUTO_FD int control_fd = -1, qemu_control_fd = -1, port_fd = -1;

	m->memory_fd = memfd_create("memory", MFD_CLOEXEC);
	if (m->memory_fd < 0 || ftruncate(m->memory_fd, (off_t)m->memory) < 0)
		return error_sys(err, "make the VM's memory");
	TRY(open_pair(0, &control_fd, &qemu_control_fd, err));
	TRY(open_pair(SOCK_NONBLOCK, &m->link_fd, &port_fd, err));
	m->qmp = fdopen(fd_take(&control_fd), "r");
	if (!m->qmp)
		return error_sys(err, "make a socket for QEMU");

	int fds[] = { m->memory_fd, qemu_control_fd, port_fd, m->virtiofsd_fd };
	m->pid = backend_spawn(qemu_argv(m, qemu_control_fd, port_fd), m->output_fd, fds,
			       COUNT_OF(fds), err);
	return m->pid < 0 ? m->pid : 0;
}

/* QEMU's "user" network turns the guest's packets into calls on sockets in the jail. */
static int add_network(struct machine *m, struct error *err)
{
	TRY(qmp_execute(m, "netdev_add",
			"\"type\":\"user\",\"id\":\"net\",\"ipv4\":true,\"ipv6\":false,"
			"\"net\":\"" MICROVM_NETWORK "\",\"host\":\"" MICROVM_ROUTER "\"",
			err));
	return qmp_execute(m, "device_add",
			   "\"driver\":\"virtio-net-pci\",\"bus\":\"net-bay\",\"netdev\":\"net\","
			   "\"romfile\":\"\"",
			   err);
}

int machine_start(struct machine *m, struct error *err)
{
	machine_choose_size(m);
	TRY(start_qemu(m, err));
	if (m->restores) /* while QEMU is starting, to save time */
		TRY(saved_vm_load_memory(m, err));
	TRY(qmp_execute(m, "qmp_capabilities", "", err));
	if (m->restores)
		TRY(load_state(m, err));
	if (m->virtiofsd_fd >= 0)
		TRY(qmp_execute(
			m, "device_add",
			"\"driver\":\"vhost-user-fs-pci\",\"bus\":\"bay\",\"chardev\":\"files\","
			"\"tag\":\"root\"",
			err));
	if (m->needs.network)
		TRY(add_network(m, err));
	return qmp_execute(m, "cont", "", err);
}

void machine_release(struct machine *m)
{
	if (m->qmp)
		fclose(m->qmp);
	m->qmp = NULL;
	fd_drop(&m->memory_fd);
	fd_drop(&m->virtiofsd_fd);
	fd_drop(&m->output_fd);
}
