#include "kernel/selfmove.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "kernel/process.h"

/* Fields of /proc/PID/stat. */
enum { CODE = 26, STACK = 28, DATA = 45, HEAP = 47, ARGUMENTS = 48, ENVIRONMENT = 50 };

/* Data has changed since it was loaded, so it moves to memory with no file behind it. */
__attribute__((no_sanitize("address"))) static bool detach(void *start, size_t size)
{
	const volatile uint64_t *words = start; /* not memcpy(), which a sanitizer checks */
	uint64_t *copy = mmap(NULL, size, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (copy == MAP_FAILED)
		return false;

	for (size_t i = 0; i < size / sizeof *copy; i++)
		copy[i] = words[i];
	return mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start;
}

static bool move_segment(const ElfW(Phdr) * segment, uintptr_t base, int fd)
{
	size_t page = (size_t)getpagesize(), lead = segment->p_vaddr % page;
	size_t size = lead + segment->p_filesz;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	void *start = (void *)(base + segment->p_vaddr - lead);

	/* This one lies in the data, and comes after it in the table. */
	if (segment->p_type == PT_GNU_RELRO)
		return mprotect(start, (lead + segment->p_memsz) / page * page, PROT_READ) == 0;
	if (segment->p_type != PT_LOAD || !segment->p_filesz)
		return true;
	if (segment->p_flags & PF_W)
		return detach(start, roundup(size, page));
	return mmap(start, size, PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0),
		    MAP_PRIVATE | MAP_FIXED, fd, (off_t)(segment->p_offset - lead)) == start;
}

/* The program comes first, and any result but 0 leaves the libraries out. */
static int move_program(struct dl_phdr_info *program, size_t size, void *fd)
{
	(void)size;
	for (int i = 0; i < program->dlpi_phnum; i++)
		if (!move_segment(&program->dlpi_phdr[i], program->dlpi_addr, *(int *)fd))
			return -1;
	return 1;
}

bool selfmove(int view_fd)
{
	uint64_t stat[PROCESS_STAT_FIELDS];
	char path[32];

#ifdef PROT_BTI
	return false; /* only execve() gives arm64's code its guard on branch targets */
#endif
	/* The kernel changes the link only once nothing is mapped through the old one. */
	snprintf(path, sizeof path, "/proc/self/fd/%d", view_fd);
	AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || process_read_stat(0, stat, &(struct error){ 0 }) < 0 ||
	    dl_iterate_phdr(move_program, &fd) < 0)
		return false;

	/* The call for the link alone would take CAP_SYS_RESOURCE too, so the rest is restated. */
	struct prctl_mm_map map = {
		.start_code = stat[CODE],
		.end_code = stat[CODE + 1],
		.start_data = stat[DATA],
		.end_data = stat[DATA + 1],
		.start_brk = stat[HEAP],
		.brk = (uintptr_t)sbrk(0),
		.start_stack = stat[STACK],
		.arg_start = stat[ARGUMENTS],
		.arg_end = stat[ARGUMENTS + 1],
		.env_start = stat[ENVIRONMENT],
		.env_end = stat[ENVIRONMENT + 1],
		.exe_fd = (uint32_t)fd,
	};
	return prctl(PR_SET_MM, PR_SET_MM_MAP, &map, sizeof map, 0) == 0;
}
