#include "state/claims.h"

#include <fcntl.h>
#include <limits.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

/* Reads a claim's owner.  Sets *owner to NULL if `path` is missing or is not a symbolic link. */
static int read_owner(struct arena *arena, const char *path, const char **owner, struct error *err)
{
	char target[PATH_MAX];
	ssize_t length = readlink(path, target, sizeof target);

	if (length < 0 && errno != ENOENT && errno != EINVAL)
		return error_sys(err, "read the claim %s", path);
	*owner = length < 0 ? NULL : arena_copy_text(arena, target, (size_t)length);
	return 0;
}

int claims_list(struct arena *arena, const char *dir, claims *found, struct error *err)
{
	AUTO_DIR DIR *entries = opendir(dir);
	if (!entries)
		return errno == ENOENT ? 0 : error_sys(err, "open %s", dir);

	for (const struct dirent *entry; (entry = file_next_entry(entries));) {
		const char *owner = NULL;

		TRY(read_owner(arena, path_from(arena, dir, entry->d_name), &owner, err));
		if (owner)
			*LIST_PUSH(arena, found) =
				(struct claim){ arena_printf(arena, "%s", entry->d_name), owner };
	}
	return 0;
}

int claim_release(const char *dir, const struct claim *claim, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *path = path_from(&arena, dir, claim->name), *owner = NULL;

	TRY(read_owner(&arena, path, &owner, err));
	if (owner && text_equal(owner, claim->owner) && unlink(path) < 0 && errno != ENOENT)
		return error_sys(err, "release the claim %s", path);
	return 0;
}

int claims_release_all(const char *dir, const char *owner, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	claims found = { 0 };

	TRY(claims_list(&arena, dir, &found, err));
	LIST_EACH(claim, found)
		if (text_equal(claim->owner, owner))
			TRY(claim_release(dir, claim, err));
	return 0;
}
