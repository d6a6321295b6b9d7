/* Turns USER[:GROUP] into ids, as Docker does, by the sandbox's own /etc/passwd and /etc/group. */
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "sandbox/internal.h"
#include "state/idrange.h"

#define AUTO_FILE __attribute__((cleanup(close_file)))

static void close_file(FILE **file)
{
	if (*file)
		fclose(*file);
}

static FILE *open_text(const char *text)
{
	return text && *text ? fmemopen((char *)text, strlen(text), "r") : NULL;
}

static bool is_number(const char *text)
{
	return *text && !text[strspn(text, "0123456789")];
}

static int check_id(uint64_t id, uint32_t *out, struct error *err)
{
	if (id >= IDRANGE_SIZE)
		return error_set(err, ERANGE, "a sandbox has only the ids from 0 to %d",
				 IDRANGE_SIZE - 1);
	*out = (uint32_t)id;
	return 0;
}

/* Fills in the uid and the primary group.  *listed_as is the user's name, or NULL. */
static int find_user(struct arena *arena, const char *name, const char *passwd,
		     struct oci_user *user, const char **listed_as, struct error *err)
{
	AUTO_FILE FILE *file = open_text(passwd);
	bool by_number = is_number(name);
	uint64_t number = by_number ? strtoull(name, NULL, 10) : 0;

	for (const struct passwd *entry; file && (entry = fgetpwent(file));) {
		if (by_number ? entry->pw_uid != number : !text_equal(entry->pw_name, name))
			continue;
		*listed_as = arena_printf(arena, "%s", entry->pw_name);
		TRY(check_id(entry->pw_uid, &user->uid, err));
		return check_id(entry->pw_gid, &user->gid, err);
	}
	if (by_number || text_equal(name, "root"))
		return check_id(number, &user->uid, err);
	return error_set(err, ENOENT, "the sandbox's /etc/passwd has no user \"%.64s\"", name);
}

static int find_group(const char *name, const char *groups, struct oci_user *user,
		      struct error *err)
{
	AUTO_FILE FILE *file = open_text(groups);

	if (is_number(name))
		return check_id(strtoull(name, NULL, 10), &user->gid, err);
	for (const struct group *entry; file && (entry = fgetgrent(file));)
		if (text_equal(entry->gr_name, name))
			return check_id(entry->gr_gid, &user->gid, err);
	if (text_equal(name, "root"))
		return check_id(0, &user->gid, err);
	return error_set(err, ENOENT, "the sandbox's /etc/group has no group \"%.64s\"", name);
}

static void add_memberships(struct arena *arena, const char *name, const char *groups,
			    struct oci_user *user)
{
	AUTO_FILE FILE *file = open_text(groups);

	for (const struct group *entry; file && (entry = fgetgrent(file));)
		for (char **member = entry->gr_mem; *member; member++)
			if (text_equal(*member, name) && entry->gr_gid < IDRANGE_SIZE)
				*LIST_PUSH(arena, &user->additional_gids) = entry->gr_gid;
}

int sandbox_find_user(struct arena *arena, const char *text, const char *passwd, const char *groups,
		      struct oci_user *user, const char **listed_as, struct error *err)
{
	char *group = arena_printf(arena, "%s", text);
	const char *name = strsep(&group, ":");

	*listed_as = NULL;
	*user = (struct oci_user){ 0 };
	if (!*name)
		return error_set(err, EINVAL, "expected USER or USER:GROUP");
	TRY(find_user(arena, name, passwd, user, listed_as, err));
	if (group && *group)
		return find_group(group, groups, user, err);
	if (*listed_as)
		add_memberships(arena, *listed_as, groups, user);
	return 0;
}
