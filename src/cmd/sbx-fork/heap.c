/* Arranges a template's memory, once, so that each of its children costs less. */
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

enum {
	SIZE_STEP = 16,
	MAX_GAP = 1024,         /* between adjacent blocks, for the allocator's headers */
	ADJACENT_BYTES = 20000, /* more than one pool of Python's allocator */
	MAX_BYTES =
		1 << 20, /* for each size, since an allocator may never return adjacent blocks */
	HUGE_PAGE = 2 << 20,
	COLLAPSE = 25, /* MADV_COLLAPSE, from Linux 6.1 */
};

/*
 * Takes the scattered free blocks of up to `max_size` bytes from `allocate`, which works like
 * malloc(), and never frees them.  A child copies each page that it writes to, and its new objects
 * are then on few pages.
 */
void sbx_fill_holes(void *(*allocate)(size_t size), int max_size);

/*
 * Moves the used parts of a private, anonymous mapping to huge pages, where the kernel can.  A fork
 * and an exit then have fewer page table entries to handle.  A write still copies one small page.
 */
void sbx_use_huge_pages(char *start, const char *end);

void sbx_fill_holes(void *(*allocate)(size_t size), int max_size)
{
	for (size_t size = (size_t)max_size; size >= SIZE_STEP; size -= SIZE_STEP) {
		uintptr_t previous = 0;
		size_t adjacent = 0;

		for (size_t total = 0; total < MAX_BYTES && adjacent < ADJACENT_BYTES;
		     total += size) {
			uintptr_t block = (uintptr_t)allocate(size);

			adjacent = block - previous <= size + MAX_GAP ? adjacent + size : 0;
			previous = block;
		}
	}
}

void sbx_use_huge_pages(char *start, const char *end)
{
	/* One page at a time, since the kernel stops at the first that is unused. */
	for (start += -(uintptr_t)start % HUGE_PAGE; end - start >= HUGE_PAGE; start += HUGE_PAGE)
		madvise(start, HUGE_PAGE, COLLAPSE);
}
