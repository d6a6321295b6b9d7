/* A claim is a link, named after the range, to its owner.  Making a link is atomic. */
#include "state/idrange.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

enum { NAME_SIZE = 16, GRACE_S = 60 };

static const char *name_of(char name[static NAME_SIZE], uint32_t first_id)
{
	snprintf(name, NAME_SIZE, "ids-%u", first_id);
	return name;
}

/* Left by a crash before the owner's state was made, or by someone who wiped that state. */
static bool is_abandoned(int dir_fd, const char *name)
{
	struct stat st;

	return faccessat(dir_fd, name, F_OK, 0) < 0 && errno == ENOENT &&
	       fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
	       time(NULL) - st.st_mtime > GRACE_S;
}

static int try_all(int dir_fd, const char *owner, bool take_over, uint32_t *first_id)
{
	uint32_t start = 0;
	char name[NAME_SIZE];

	/* At random, so that a range is not used again soon. */
	if (getrandom(&start, sizeof start, GRND_INSECURE) < 0)
		return -1;
	for (uint32_t i = 0; i < IDRANGE_COUNT; i++) {
		*first_id =
			IDRANGE_FIRST + (start % IDRANGE_COUNT + i) % IDRANGE_COUNT * IDRANGE_SIZE;
		name_of(name, *first_id);
		if (take_over && is_abandoned(dir_fd, name))
			unlinkat(dir_fd, name, 0);
		if (symlinkat(owner, dir_fd, name) == 0)
			return 0;
		if (errno != EEXIST)
			break;
	}
	*first_id = 0;
	return -1;
}

int idrange_claim(const char *dir, const char *owner, uint32_t *first_id, struct error *err)
{
	AUTO_FD int dir_fd = file_open_private_dir(dir, err);
	TRY(dir_fd);

	if (try_all(dir_fd, owner, false, first_id) == 0 ||
	    (errno == EEXIST && flock(dir_fd, LOCK_EX) == 0 &&
	     try_all(dir_fd, owner, true, first_id) == 0))
		return 0;
	if (errno == EEXIST)
		return error_set(err, EUSERS,
				 "all %d ranges of user ids are in use; delete some containers",
				 IDRANGE_COUNT);
	return error_sys(err, "claim a range of user ids in %s", dir);
}

void idrange_release(const char *dir, const char *owner, uint32_t first_id)
{
	char name[NAME_SIZE], holder[PATH_MAX + 1] = "";
	AUTO_FD int dir_fd = first_id ? open(dir, O_PATH | O_CLOEXEC) : -1;

	if (dir_fd >= 0 && readlinkat(dir_fd, name_of(name, first_id), holder, PATH_MAX) > 0 &&
	    text_equal(holder, owner))
		unlinkat(dir_fd, name, 0);
}
