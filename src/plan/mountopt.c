/* Parses a mount's `options`.  Where two options disagree, the later one wins. */
#include "base/text.h"
#include "plan/build.h"

#define ATIME MOUNT_ATTR__ATIME

/*
 * The options that set or clear mount attributes.  Each also has a recursive form with an "r" in
 * front.  `field` is the MOUNT_ATTR_* mask that becomes `value`; the atime modes share one field.
 */
static const struct flag {
	const char *word;
	uint64_t field, value;
	uint64_t keeps; /* atime modes that this option leaves alone if they were asked for */
} flags[] = {
	{ "ro", MOUNT_ATTR_RDONLY, MOUNT_ATTR_RDONLY },
	{ "rw", MOUNT_ATTR_RDONLY, 0 },
	{ "nosuid", MOUNT_ATTR_NOSUID, MOUNT_ATTR_NOSUID },
	{ "suid", MOUNT_ATTR_NOSUID, 0 },
	{ "nodev", MOUNT_ATTR_NODEV, MOUNT_ATTR_NODEV },
	{ "dev", MOUNT_ATTR_NODEV, 0 },
	{ "noexec", MOUNT_ATTR_NOEXEC, MOUNT_ATTR_NOEXEC },
	{ "exec", MOUNT_ATTR_NOEXEC, 0 },
	{ "nosymfollow", MOUNT_ATTR_NOSYMFOLLOW, MOUNT_ATTR_NOSYMFOLLOW },
	{ "symfollow", MOUNT_ATTR_NOSYMFOLLOW, 0 },
	{ "nodiratime", MOUNT_ATTR_NODIRATIME, MOUNT_ATTR_NODIRATIME },
	{ "diratime", MOUNT_ATTR_NODIRATIME, 0 },
	{ "noatime", ATIME, MOUNT_ATTR_NOATIME },
	{ "strictatime", ATIME, MOUNT_ATTR_STRICTATIME },
	{ "relatime", ATIME, MOUNT_ATTR_RELATIME },
	/* As in mount(8), each of these undoes only its opposite, which leaves relatime. */
	{ "atime", ATIME, MOUNT_ATTR_RELATIME, MOUNT_ATTR_STRICTATIME },
	{ "norelatime", ATIME, MOUNT_ATTR_RELATIME, ATIME },
	{ "nostrictatime", ATIME, MOUNT_ATTR_RELATIME, MOUNT_ATTR_NOATIME },
};

/* These options apply to a whole filesystem, not to one mount, so a bind mount ignores them. */
static const char superblock_words[] = "async sync dirsync lazytime nolazytime mand nomand";

/* These options need no action: filesystems decide on i_version, and errors are always reported. */
static const char ignored_words[] = "defaults silent loud iversion noiversion";

static const char runtime_words[] = "bind rbind remount idmap ridmap tmpcopyup";

static void set_flag(struct mount_attrs *attrs, const struct flag *flag)
{
	if (attrs->set & flag->keeps)
		return;
	attrs->set = (attrs->set & ~flag->field) | flag->value;
	attrs->clear &= ~flag->field;
	/* mount_setattr(2) changes the atime mode only if the whole field is also cleared. */
	if (!flag->value || flag->field == ATIME)
		attrs->clear |= flag->field;
}

static bool parse_flag(const char *word, struct plan_mount *mount)
{
	ARRAY_EACH(flag, flags) {
		bool recursive = word[0] == 'r' && text_equal(word + 1, flag->word);

		if (recursive)
			set_flag(&mount->tree_attrs, flag);
		if (recursive || text_equal(word, flag->word)) {
			set_flag(&mount->attrs, flag);
			return true;
		}
	}
	return false;
}

static void parse_word(struct arena *arena, const char *word, struct plan_mount *mount)
{
	const struct named_value *propagation = named_value_find(oci_propagation_names, word);

	if (propagation)
		mount->propagation = propagation->value;
	else if (text_equal(word, "rbind"))
		mount->recursive = true;
	else if (text_equal(word, "idmap"))
		mount->idmap = PLAN_IDMAP_TOP;
	else if (text_equal(word, "ridmap"))
		mount->idmap = PLAN_IDMAP_RECURSIVE;
	else if (text_equal(word, "tmpcopyup"))
		mount->copy_up = true;
	else if (!*word || parse_flag(word, mount) || text_has_word(runtime_words, word) ||
		 text_has_word(ignored_words, word) || text_starts(word, "x-"))
		return;
	else if (mount->kind != PLAN_BIND || !text_has_word(superblock_words, word))
		*LIST_PUSH(arena, &mount->data) = word;
}

void plan_mount_options(struct arena *arena, const string_list *options, struct plan_mount *mount)
{
	string_list words = oci_mount_words(arena, options);

	LIST_EACH(word, words)
		parse_word(arena, *word, mount);
}

void plan_mount_option_names(struct arena *arena, string_list *names)
{
	char *rest =
		arena_printf(arena, "%s %s %s", runtime_words, superblock_words, ignored_words);

	for (const char *word; (word = strsep(&rest, " "));)
		*LIST_PUSH(arena, names) = word;
	for (const struct named_value *known = oci_propagation_names; known->name; known++)
		*LIST_PUSH(arena, names) = known->name;
	ARRAY_EACH(flag, flags) {
		*LIST_PUSH(arena, names) = flag->word;
		*LIST_PUSH(arena, names) = arena_printf(arena, "r%s", flag->word);
	}
}
