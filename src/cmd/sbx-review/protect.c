/*
 * Finds the paths that are protected: those that version control on the host would run, or take
 * commands from, without anybody having looked at them.
 *
 * Most are known by their name.  The rest are wherever a git repository on the host points: with a
 * ".git" file, a symbolic link, core.hooksPath or include.path.  Such a pointer is itself
 * protected, so it comes from the user and not from a workload.
 */
#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/sbx-review/internal.h"

/* "git~1" and "hg~1" are the short names that FAT and NTFS give the first two. */
#define PROTECTED_NAMES ".git .hg .sl .jj .svn .bzr git~1 hg~1"

enum { MAX_LINKS = 40, MAX_INCLUDE_DEPTH = 10, MAX_CONFIG_BYTES = 1 << 20 };

/* Returns whether `text` starts with a character that HFS+ ignores in names.  Each has 3 bytes. */
static bool is_ignorable(const unsigned char *text)
{
	if ((text[0] & 0xf0) != 0xe0 || !text[1] || !text[2])
		return false;

	unsigned code = (text[0] & 0x0fU) << 12 | (text[1] & 0x3fU) << 6 | (text[2] & 0x3fU);
	return (code >= 0x200c && code <= 0x200f) || (code >= 0x202a && code <= 0x202e) ||
	       (code >= 0x206a && code <= 0x206f) || code == 0xfeff;
}

/*
 * Returns whether any filesystem takes `name` for a protected one.  Some ignore case.  NTFS also
 * ignores final dots and spaces and all from a colon on, and separates names with a backslash.
 */
static bool is_protected_name(const char *name)
{
	char plain[NAME_MAX + 1];
	size_t length = 0;

	for (; *name && *name != ':' && *name != '\\'; name++) {
		if (is_ignorable((const unsigned char *)name))
			name += 2;
		else
			plain[length++] = (char)tolower((unsigned char)*name);
	}
	while (length && strchr(". ", plain[length - 1]))
		length--;
	plain[length] = '\0';

	const char *backslash = strchr(name, '\\');
	return (length && text_has_word(PROTECTED_NAMES, plain)) ||
	       (backslash && is_protected_name(backslash + 1));
}

static bool is_within(const char *path, const char *dir)
{
	size_t length = strlen(dir);

	return strncasecmp(path, dir, length) == 0 && (!path[length] || path[length] == '/');
}

bool protect_covers(const struct tree *tree, const struct change *change)
{
	const char *slash = strrchr(change->path, '/');
	char path[2 * PATH_MAX];

	snprintf(path, sizeof path, "%s/%s", tree->overlay->source, change->path);
	/* A symbolic link above a protected path would move that path somewhere else. */
	LIST_EACH(protected, tree->protected)
		if (is_within(path, *protected) ||
		    (S_ISLNK(change->new.mode) && is_within(*protected, path)))
			return true;
	return is_protected_name(slash ? slash + 1 : change->path);
}

static bool any_has(const int *fds, size_t count, const char *name)
{
	struct facts facts;

	for (size_t i = 0; i < count; i++)
		if (files_describe(fds[i], name, &facts) == 0 && facts.mode)
			return true;
	return false;
}

bool protect_is_git_directory(const int *fds, size_t count)
{
	return any_has(fds, count, "HEAD") &&
	       (any_has(fds, count, "commondir") ||
		(any_has(fds, count, "objects") && any_has(fds, count, "refs")));
}

static void add(struct arena *arena, struct tree *tree, const char *path)
{
	LIST_EACH(protected, tree->protected)
		if (is_within(path, *protected))
			return;
	*LIST_PUSH(arena, &tree->protected) = path;
}

/*
 * Resolves `path` from the real directory `dir`, and returns the result, which need not exist.
 * Protects that, and each symbolic link on the way.
 */
static const char *follow(struct arena *arena, struct tree *tree, const char *dir, const char *path)
{
	char *rest = arena_printf(arena, "%s", path);
	const char *at = *path == '/' ? "/" : dir;
	int links = 0;

	for (const char *name; (name = strsep(&rest, "/"));) {
		const char *next = path_clean(arena, arena_printf(arena, "%s/%s", at, name));
		char target[PATH_MAX + 1] = "";

		if (links == MAX_LINKS || readlink(next, target, PATH_MAX) < 0) {
			at = next;
			continue;
		}
		links++;
		add(arena, tree, next);
		rest = arena_printf(arena, "%s/%s", target, rest ?: "");
		at = *target == '/' ? "/" : at;
	}
	add(arena, tree, at);
	return at;
}

/* Protects where the entries of a real directory lead. */
static void follow_entries(struct arena *arena, struct tree *tree, const char *dir)
{
	string_list names = { 0 };

	file_list_dir(arena, dir, &names, &(struct error){ 0 });
	LIST_EACH(name, names)
		follow(arena, tree, dir, *name);
}

/* Returns the text of a regular file, or "" for anything else. */
static char *read_text(struct arena *arena, const char *path)
{
	struct file_text text = { arena_alloc(arena, 1, 1) };
	struct stat st;

	AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd >= 0 && fstat(fd, &st) == 0 && S_ISREG(st.st_mode))
		file_read_fd(arena, fd, path, MAX_CONFIG_BYTES, &text, &(struct error){ 0 });
	return text.data;
}

/* Returns the value in a line of a git configuration file if it sets `key`, or else NULL. */
static const char *config_value(struct arena *arena, const char *line, const char *key)
{
	line += strspn(line, " \t");
	if (*line == '[' && strchr(line, ']'))
		return config_value(arena, strchr(line, ']') + 1, key);
	if (strncasecmp(line, key, strlen(key)) != 0)
		return NULL;
	line += strlen(key) + strspn(line + strlen(key), " \t");
	if (*line++ != '=')
		return NULL;

	char *value = arena_alloc(arena, strlen(line) + 1, 1);
	size_t length = 0, kept = 0;
	bool quoted = false;
	for (line += strspn(line, " \t"); *line && (quoted || !strchr("#;", *line)); line++) {
		if (*line == '"')
			quoted = !quoted;
		else
			value[length++] = *(line += *line == '\\' && line[1]);
		if (quoted || !isspace((unsigned char)*line))
			kept = length;
	}
	value[kept] = '\0';
	return kept ? value : NULL;
}

/* Protects a configuration file of the repository `work_tree`, and what that file points to. */
static void follow_config(struct arena *arena, struct tree *tree, const char *work_tree,
			  const char *dir, const char *path, int depth)
{
	char *rest = read_text(arena, follow(arena, tree, dir, path));
	const char *config_dir =
		path_clean(arena, arena_printf(arena, "%s/..", path_from(arena, dir, path)));

	for (const char *line, *value; (line = strsep(&rest, "\n"));) {
		if ((value = config_value(arena, line, "hookspath")))
			follow_entries(arena, tree, follow(arena, tree, work_tree, value));
		if ((value = config_value(arena, line, "path")) && depth < MAX_INCLUDE_DEPTH)
			follow_config(arena, tree, work_tree, config_dir, value, depth + 1);
	}
}

static void follow_git_directory(struct arena *arena, struct tree *tree, const char *work_tree,
				 const char *dir)
{
	follow_entries(arena, tree, dir);
	follow_entries(arena, tree, follow(arena, tree, dir, "hooks"));
	follow_config(arena, tree, work_tree, dir, "config", 0);
	follow_config(arena, tree, work_tree, dir, "config.worktree", 0);
}

/* Follows a file whose first line is `prefix` and a path.  Returns NULL for any other file. */
static const char *follow_pointer(struct arena *arena, struct tree *tree, const char *dir,
				  const char *file, const char *prefix)
{
	char *text = read_text(arena, file);

	text[strcspn(text, "\r\n")] = '\0';
	return *text && text_starts(text, prefix) ?
		       follow(arena, tree, dir, text + strlen(prefix)) :
		       NULL;
}

static void follow_repository(struct arena *arena, struct tree *tree, const char *work_tree)
{
	const char *dir = follow(arena, tree, work_tree, ".git");

	dir = follow_pointer(arena, tree, work_tree, dir, "gitdir: ") ?: dir;
	follow_git_directory(arena, tree, work_tree, dir);
	dir = follow_pointer(arena, tree, dir, path_from(arena, dir, "commondir"), "");
	if (dir)
		follow_git_directory(arena, tree, work_tree, dir);
}

/* The owner may lack access to the directories above the tree, so this takes capabilities. */
void protect_repository(struct arena *arena, struct tree *tree, const char *path)
{
	rights_raise(true);
	follow_repository(arena, tree,
			  path_clean(arena, path_from(arena, tree->overlay->source, path)));
	rights_raise(false);
}

void protect_enclosing(struct arena *arena, struct tree *tree)
{
	for (const char *dir = tree->overlay->source; !text_equal(dir, "/");) {
		dir = path_clean(arena, path_from(arena, dir, ".."));
		protect_repository(arena, tree, dir);
	}
}
