/* Chooses a VM's size, and reads and writes the files of the saved VM. */
#include "cmd/sbx-microvm/machine.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "microvm/layout.h"

enum { MIB = 1 << 20, DEFAULT_LIMIT = 1024 * MIB };

/*
 * Returns the VM size in which a workload can use `limit` bytes.  The guest's kernel needs a fixed
 * amount, and about 1/64 of all memory for its page tables and records.  This allows 96 MiB for the
 * first, and twice the second.
 */
static uint64_t guest_memory_size(uint64_t limit)
{
	return ((limit + limit / 32) / MIB + 96) * MIB;
}

/* Copies a sparse file, skipping its holes. */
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

const char *machine_path(const struct machine *m, const char *name)
{
	return path_from(m->arena, m->dir, name);
}

int saved_vm_load_memory(const struct machine *m, struct error *err)
{
	AUTO_FD int fd = open(machine_path(m, MICROVM_MEMORY), O_RDONLY | O_CLOEXEC);
	return fd < 0 ? error_sys(err, "open the saved VM") : copy_memory(fd, m->memory_fd, err);
}

int saved_vm_write(const struct machine *m, struct file_text state, struct error *err)
{
	const char *cpus = arena_printf(m->arena, "%u\n", m->cpus);
	const char *path = machine_path(m, MICROVM_MEMORY);
	AUTO_FD int memory_fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	if (memory_fd < 0 || ftruncate(memory_fd, (off_t)m->memory) < 0)
		return error_sys(err, "write %s", path);
	TRY(copy_memory(m->memory_fd, memory_fd, err));
	TRY(file_replace(AT_FDCWD, machine_path(m, MICROVM_CPUS), 0644, cpus, strlen(cpus), err));
	return file_replace(AT_FDCWD, machine_path(m, MICROVM_STATE), 0644, state.data, state.size,
			    err);
}

bool machine_can_hold(const struct machine *m, uint64_t limit)
{
	return m->memory >= guest_memory_size(limit);
}

void machine_choose_size(struct machine *m)
{
	char text[16] = "";

	file_read_small(AT_FDCWD, machine_path(m, MICROVM_CPUS), text, sizeof text);
	m->cpus = (unsigned)strtoul(text, NULL, 10);
	m->memory = microvm_saved_memory(m->arena, m->dir);
	m->restores =
		m->cpus && m->cpus >= m->needs.cpus && machine_can_hold(m, m->needs.memory_limit);
	if (m->restores)
		return;
	m->cpus = m->needs.cpus ?: 1;
	m->memory = guest_memory_size(m->needs.memory_limit ?: DEFAULT_LIMIT);
}
