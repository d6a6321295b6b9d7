/*
 * The file is a ring of fixed-size slots.  Slot 0 holds "sbx-reports VERSION COUNT", where COUNT is
 * the number of reports ever added.  Every other slot holds an id, a newline, the text and a NUL.
 */
#include "state/reports.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "state/store.h"

#define FILE_NAME "reports"
#define MAGIC "sbx-reports "
#define HEADER MAGIC "1 "

static off_t offset_of(uint64_t number)
{
	return (off_t)(1 + number % REPORTS_KEPT) * REPORTS_SLOT_BYTES;
}

/* Opens and locks the file, and reads the count.  A damaged header counts as 0. */
static int open_ring(const char *dir, int lock, uint64_t *count, struct error *err)
{
	char header[64] = "";

	AUTO_FD int dir_fd = file_open_private_dir(dir, err);
	TRY(dir_fd);
	AUTO_FD int fd = openat(dir_fd, FILE_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, lock)) < 0 ||
	    pread(fd, header, sizeof header - 1, 0) < 0)
		return error_sys(err, "open %s/" FILE_NAME, dir);
	if (text_starts(header, MAGIC) && !text_starts(header, HEADER))
		return error_set(err, ENOTSUP,
				 "%s/" FILE_NAME " is from a later sbx-runtime; upgrade", dir);

	*count = text_starts(header, HEADER) ? strtoull(header + strlen(HEADER), NULL, 10) : 0;
	return fd_take(&fd);
}

int reports_add(const char *dir, const char *id, const char *text, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *slot = arena_printf(&arena, "%s\n%s", id, text);
	uint64_t count = 0;

	if (strlen(slot) >= REPORTS_SLOT_BYTES)
		return error_set(err, EFBIG, "a report is over %d bytes", REPORTS_SLOT_BYTES);
	AUTO_FD int fd = open_ring(dir, LOCK_EX, &count, err);
	TRY(fd);

	const char *header = arena_printf(&arena, HEADER "%" PRIu64 "\n", count + 1);
	/* Both writes include the NUL, so a count of strlen(slot) is a short write. */
	if (pwrite(fd, slot, strlen(slot) + 1, offset_of(count)) <= (ssize_t)strlen(slot) ||
	    pwrite(fd, header, strlen(header) + 1, 0) < 0)
		return error_sys(err, "write %s/" FILE_NAME, dir);
	return 0;
}

static const char *find_newest(struct arena *arena, int fd, uint64_t count, const char *prefix)
{
	char *slot = arena_alloc(arena, 1, REPORTS_SLOT_BYTES + 1);
	ssize_t length = (ssize_t)strlen(prefix);

	for (uint64_t age = 1; age <= count && age <= REPORTS_KEPT; age++) {
		off_t offset = offset_of(count - age);

		if (pread(fd, slot, (size_t)length, offset) == length &&
		    text_starts(slot, prefix) && pread(fd, slot, REPORTS_SLOT_BYTES, offset) > 0 &&
		    strchr(slot, '\n'))
			return strchr(slot, '\n') + 1;
	}
	return NULL;
}

int reports_find(struct arena *arena, const char *dir, const char *id, const char **text,
		 struct error *err)
{
	uint64_t count = 0;

	TRY(store_check_id(id, err));
	AUTO_FD int fd = open_ring(dir, LOCK_SH, &count, err);
	TRY(fd);

	*text = find_newest(arena, fd, count, arena_printf(arena, "%s\n", id));
	if (!*text && strlen(id) >= REPORTS_MIN_PREFIX)
		*text = find_newest(arena, fd, count, id);
	if (*text)
		return 0;
	return error_set(
		err, ENOENT,
		"there is no report for \"%s\"; one is written when a hardened container ends, "
		"and the newest %d are kept",
		id, REPORTS_KEPT);
}
