#include "state/idrange.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "state/claims.h"

enum { NAME_SIZE = 16 };

static const char *name_of(char name[static NAME_SIZE], uint32_t first_id)
{
	snprintf(name, NAME_SIZE, "ids-%u", first_id);
	return name;
}

int idrange_claim(const char *dir, const char *owner, uint32_t *first_id, struct error *err)
{
	uint32_t start = 0;
	char name[NAME_SIZE];

	AUTO_FD int dir_fd = file_open_private_dir(dir, err);
	TRY(dir_fd);

	/* Start at a random range, so that a released range is not used again soon. */
	if (getrandom(&start, sizeof start, GRND_INSECURE) < 0)
		return error_sys(err, "pick a range of user ids");
	for (uint32_t i = 0; i < IDRANGE_COUNT; i++) {
		uint32_t first =
			IDRANGE_FIRST + (start % IDRANGE_COUNT + i) % IDRANGE_COUNT * IDRANGE_SIZE;

		if (symlinkat(owner, dir_fd, name_of(name, first)) == 0) {
			*first_id = first;
			return 0;
		}
		if (errno != EEXIST)
			return error_sys(err, "claim a range of user ids in %s", dir);
	}
	return error_set(err, EUSERS,
			 "all %d ranges of user ids are in use; delete some containers, or run gc",
			 IDRANGE_COUNT);
}

int idrange_release(const char *dir, const char *owner, uint32_t first_id, struct error *err)
{
	char name[NAME_SIZE];
	return first_id ?
		       claim_release(dir, &(struct claim){ name_of(name, first_id), owner }, err) :
		       0;
}

int idrange_list_live(struct arena *arena, string_list *names, struct error *err)
{
	AUTO_DIR DIR *proc = opendir("/proc");
	if (!proc)
		return error_sys(err, "open /proc");

	for (const struct dirent *entry; (entry = file_next_entry(proc));) {
		char map[64], name[NAME_SIZE], *rest = NULL;

		/*
		 * The first line of uid_map is "inside outside count".  A range starts at 0 inside.
		 */
		if (file_read_small(dirfd(proc), arena_printf(arena, "%s/uid_map", entry->d_name),
				    map, sizeof map) <= 0 ||
		    strtoul(map, &rest, 10) != 0)
			continue;
		uint32_t first = (uint32_t)strtoul(rest, NULL, 10);
		if (first >= IDRANGE_FIRST)
			*LIST_PUSH(arena, names) = arena_printf(arena, "%s", name_of(name, first));
	}
	return 0;
}
