#include "kernel/selfmove.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "kernel/process.h"

/*
 * Fields of /proc/PID/stat.  Each is a start address; where there is an end, it is the next field.
 */
enum { CODE = 26, STACK = 28, DATA = 45, HEAP = 47, ARGUMENTS = 48, ENVIRONMENT = 50 };

/*
 * Replaces a writable segment with an anonymous copy at the same address.  It cannot be mapped from
 * the file again, because the program has changed it since it was loaded.
 */
__attribute__((no_sanitize("address"))) static bool remap_anonymous(void *start, size_t size)
{
	/* not memcpy(): ASan would object to the red zones */
	const volatile uint64_t *words = start;
	uint64_t *copy = mmap(NULL, size, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (copy == MAP_FAILED)
		return false;

	for (size_t i = 0; i < size / sizeof *copy; i++)
		copy[i] = words[i];
	return mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start;
}

/*
 * Remaps one ELF segment so that it no longer refers to the old mount.  Code and constants are
 * replaced by the same bytes from `fd`, which is safe even for the code that is running.
 */
static bool remap_segment(const ElfW(Phdr) * segment, uintptr_t base, int fd)
{
	size_t page = (size_t)getpagesize(), page_offset = segment->p_vaddr % page;
	size_t size = page_offset + segment->p_filesz;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	void *start = (void *)(base + segment->p_vaddr - page_offset);

	/*
	 * RELRO is the part of the data that the loader made read-only.  Its header follows the
	 * data's, so the data has just been remapped writable: protect this part again.
	 */
	if (segment->p_type == PT_GNU_RELRO)
		return mprotect(start, (page_offset + segment->p_memsz) / page * page, PROT_READ) ==
		       0;
	if (segment->p_type != PT_LOAD || !segment->p_filesz)
		return true;
	if (segment->p_flags & PF_W)
		return remap_anonymous(start, roundup(size, page));
	return mmap(start, size, PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0),
		    MAP_PRIVATE | MAP_FIXED, fd, (off_t)(segment->p_offset - page_offset)) == start;
}

/*
 * A dl_iterate_phdr() callback that remaps the first object, which is the program.  It never
 * returns 0, so the iteration stops before the shared libraries.
 */
static int remap_program(struct dl_phdr_info *program, size_t size, void *fd)
{
	(void)size;
	for (int i = 0; i < program->dlpi_phnum; i++)
		if (!remap_segment(&program->dlpi_phdr[i], program->dlpi_addr, *(int *)fd))
			return -1;
	return 1;
}

bool selfmove(int view_fd)
{
	uint64_t stat[PROCESS_STAT_FIELDS];
	char path[32];

#ifdef PROT_BTI
	return false; /* arm64: the new mappings would lose branch target protection */
#endif
	/* Step 1: remap the program.  view_fd may be O_PATH, which mmap() refuses, so reopen it. */
	snprintf(path, sizeof path, "/proc/self/fd/%d", view_fd);
	AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || process_read_stat(0, stat, &(struct error){ 0 }) < 0 ||
	    dl_iterate_phdr(remap_program, &fd) < 0)
		return false;

	/*
	 * Step 2: change /proc/self/exe.  PR_SET_MM_EXE_FILE would also need CAP_SYS_RESOURCE, so
	 * use PR_SET_MM_MAP, and pass the current value of every other field.
	 */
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
