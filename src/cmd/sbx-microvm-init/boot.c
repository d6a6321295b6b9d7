/* Sets up the guest: filesystems, drivers, time and randomness. */
#include <fcntl.h>
#include <glob.h>
#include <linux/random.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/poll.h"
#include "cmd/sbx-microvm-init/internal.h"
#include "kernel/netlink.h"

enum { PORT_TIMEOUT_MS = 60000, MAX_FILES = 1 << 20, ZEROED_BYTES = 64 << 20 };

static int mount_at(const char *type, const char *source, const char *path, struct error *err)
{
	mkdir(path, 0755);
	AUTO_FD int target_fd = open(path, O_PATH | O_CLOEXEC);
	AUTO_FD int fd = mount_new(type, source, NULL, 0, err);
	return fd < 0 ? fd : mount_attach(fd, target_fd, err);
}

/* Loads the kernel modules, which prepare-microvm has numbered in dependency order. */
static int load_modules(struct error *err)
{
	glob_t found = { 0 };
	int result = 0;

	glob("/modules/*", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc && result == 0; i++) {
		AUTO_FD int fd = open(found.gl_pathv[i], O_RDONLY | O_CLOEXEC);
		if (syscall(SYS_finit_module, fd, "", 0) < 0)
			result = error_sys(err, "load %s", found.gl_pathv[i]);
	}
	globfree(&found);
	return result;
}

/* Changes the root to a new tmpfs, because pivot_root() fails while the root is the initramfs. */
static int leave_initramfs(struct error *err)
{
	AUTO_FD int old_fd = open("/", O_PATH | O_CLOEXEC);
	AUTO_FD int fd = mount_new("tmpfs", "tmpfs", NULL, 0, err);

	TRY(fd);
	TRY(mount_attach(fd, old_fd, err));
	return fchdir(fd) < 0 || chroot(".") < 0 ? error_sys(err, "leave the initramfs") : 0;
}

/*
 * Opens the virtio-serial port.  The port appears shortly after its driver loads, and polls as hung
 * up until QEMU has connected it.
 */
static int open_port(struct error *err)
{
	struct backoff backoff = { 0 };
	AUTO_FD int fd = -1;

	do {
		if (fd < 0)
			fd = open("/dev/vport0p1", O_RDWR | O_NONBLOCK | O_CLOEXEC);
		if (fd >= 0 && poll_until(&(struct pollfd){ fd }, 1, clock_now_ms()) == 0)
			return fd_take(&fd);
	} while (backoff_wait(&backoff, PORT_TIMEOUT_MS));
	return error_set(err, ENODEV, "the port to the host is missing");
}

static int bring_up_loopback(struct error *err)
{
	AUTO_FD int fd = netlink_open(err);
	return fd < 0 ? fd : netlink_loopback_up(fd, err);
}

/*
 * Zeroes the pages that booting used and freed, which the kernel hands out first.  Pages of zeros
 * take no space in the saved VM.
 */
static void zero_free_pages(void)
{
	void *pages = mmap(NULL, ZEROED_BYTES, PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	munmap(pages, ZEROED_BYTES);
}

int guest_boot(struct error *err)
{
	TRY(load_modules(err));
	TRY(leave_initramfs(err));
	TRY(mount_at("devtmpfs", "devtmpfs", "/dev", err));
	TRY(mount_at("proc", "proc", "/proc", err));
	TRY(mount_at("sysfs", "sysfs", "/sys", err));
	TRY(mount_at("cgroup2", "cgroup2", CGROUP_ROOT, err));
	if (file_write_small(AT_FDCWD, CGROUP_ROOT "/cgroup.subtree_control", "+memory +pids") <
		    0 ||
	    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ MAX_FILES, MAX_FILES }) < 0)
		return error_sys(err, "prepare for limits");
	TRY(bring_up_loopback(err));
	zero_free_pages();
	return open_port(err);
}

/*
 * Adds entropy, and forces the kernel's random generator to reseed.  Every VM starts from the same
 * saved generator, which uses new entropy only after a reseed.
 */
static int reseed(const struct frame_wake *wake, struct error *err)
{
	struct {
		int bits, size; /* as struct rand_pool_info */
		uint8_t seed[sizeof wake->seed];
	} entropy = { 8 * sizeof wake->seed, sizeof wake->seed };

	memcpy(entropy.seed, wake->seed, sizeof entropy.seed);
	AUTO_FD int fd = open("/dev/urandom", O_WRONLY | O_CLOEXEC);
	if (fd < 0 || ioctl(fd, RNDADDENTROPY, &entropy) < 0 || ioctl(fd, RNDRESEEDCRNG) < 0)
		return error_sys(err, "reseed the guest's kernel");
	return 0;
}

/* Starts CPUs until `count` are online.  The kernel has booted on one. */
static int start_cpus(unsigned count, struct error *err)
{
	for (unsigned cpu = 1; cpu < count; cpu++) {
		char path[64];

		snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%u/online", cpu);
		if (file_write_small(AT_FDCWD, path, "1") < 0)
			return error_sys(err, "start the guest's CPU %u", cpu);
	}
	return 0;
}

int guest_wake(const struct frame_wake *wake, struct error *err)
{
	if (clock_settime(CLOCK_REALTIME, &(struct timespec){ wake->seconds, wake->nanoseconds }) <
	    0)
		return error_sys(err, "set the guest's clock");
	TRY(reseed(wake, err));
	TRY(start_cpus(wake->cpus, err));
	if (wake->network)
		TRY(guest_start_network(err));
	/* The virtiofs device was plugged in after the VM was saved: see sbx-microvm/machine.h. */
	if (file_write_small(AT_FDCWD, "/sys/class/pci_bus/0000:01/rescan", "1") < 0)
		return error_sys(err, "look for the guest's root");
	return mount_at("virtiofs", "root", GUEST_ROOT, err);
}
