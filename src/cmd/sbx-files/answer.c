/* The JSON that sbx-files sends.  It is written by hand, since many hosts have no static yajl. */
#include <grp.h>
#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cmd/sbx-files/internal.h"

/* The name that was last looked up for a user or a group. */
struct known_name {
	bool valid;
	uint32_t id;
	char name[LOGIN_NAME_MAX];
};

const char *answer_quote(struct arena *arena, const char *text)
{
	char *quoted = arena_alloc(arena, strlen(text) + 1, sizeof "\\u0000"), *end = quoted;

	*end++ = '"';
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (*at < ' ' || strchr("\"\\\x7f", *at))
			end += snprintf(end, sizeof "\\u0000", "\\u%04x", *at);
		else
			*end++ = (char)*at;
	}
	*end = '"';
	return quoted;
}

int answer_send(enum message_type type, const char *json, struct error *err)
{
	return frame_write(STDOUT_FILENO, type, 0, json, strlen(json), err);
}

/* Reads the files itself, because a static program cannot use the image's NSS modules. */
static const char *name_of(uint32_t id, bool is_group)
{
	static struct known_name names[2];
	struct known_name *known = &names[is_group];

	if (known->valid && known->id == id)
		return known->name;
	*known = (struct known_name){ true, id };
	snprintf(known->name, sizeof known->name, "%u", id);

	FILE *file = fopen(is_group ? "/etc/group" : "/etc/passwd", "re");
	if (!file)
		return known->name;
	const char *found = NULL;
	for (const struct group *group; is_group && !found && (group = fgetgrent(file));)
		found = group->gr_gid == id ? group->gr_name : NULL;
	for (const struct passwd *user; !is_group && !found && (user = fgetpwent(file));)
		found = user->pw_uid == id ? user->pw_name : NULL;
	if (found)
		snprintf(known->name, sizeof known->name, "%s", found);
	fclose(file);
	return known->name;
}

static const char *type_of(mode_t mode)
{
	return S_ISREG(mode) ? "file" :
	       S_ISDIR(mode) ? "directory" :
	       S_ISLNK(mode) ? "link" :
			       "other";
}

/* Returns the members that only a symbolic link has, each after a comma. */
static const char *describe_link(struct arena *arena, const char *access_path)
{
	char target[PATH_MAX + 1] = "";
	struct stat st;

	if (readlink(access_path, target, PATH_MAX) < 0)
		return "";
	const char *text = arena_printf(arena, ",\"target\":%s", answer_quote(arena, target));
	if (stat(access_path, &st) < 0)
		return text;
	return arena_printf(arena, "%s,\"target_type\":\"%s\"", text, type_of(st.st_mode));
}

int answer_entry(enum message_type type, const char *path, const char *access_path,
		 const struct stat *st, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	int64_t modified_ms =
		(int64_t)((uint64_t)st->st_mtim.tv_sec * 1000) + st->st_mtim.tv_nsec / 1000000;
	const char *json = arena_printf(
		&arena,
		"{\"event\":\"entry\",\"path\":%s,\"type\":\"%s\",\"size\":%" PRId64 ",\"mode\":%u,"
		"\"uid\":%u,\"gid\":%u,\"owner\":%s,\"group\":%s,\"modified_ms\":%" PRId64 "%s}",
		answer_quote(&arena, path), type_of(st->st_mode), (int64_t)st->st_size,
		st->st_mode & ALLPERMS, st->st_uid, st->st_gid,
		answer_quote(&arena, name_of(st->st_uid, false /* is_group */)),
		answer_quote(&arena, name_of(st->st_gid, true /* is_group */)), modified_ms,
		S_ISLNK(st->st_mode) ? describe_link(&arena, access_path) : "");

	return answer_send(type, json, err);
}

int answer_with_entry(const char *path, struct error *err)
{
	struct stat st;

	if (lstat(path, &st) < 0)
		return error_sys(err, "%s", path);
	return answer_entry(MESSAGE_REPLY, path, path, &st, err);
}
