/* The words of a mount's `options`.  Where two disagree, the later wins. */
#include "base/text.h"
#include "plan/build.h"

#define ATIME MOUNT_ATTR__ATIME

/* Each also has a recursive form with an "r" in front.  The ways of keeping atime are one field. */
static const struct flag {
	const char *word;
	uint64_t field, value;
	uint64_t spared; /* the ways of keeping atime that it leaves, if one was asked for */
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
	/* As with mount(8), each undoes its opposite only, and that leaves the kernel's default. */
	{ "atime", ATIME, MOUNT_ATTR_RELATIME, MOUNT_ATTR_STRICTATIME },
	{ "norelatime", ATIME, MOUNT_ATTR_RELATIME, ATIME },
	{ "nostrictatime", ATIME, MOUNT_ATTR_RELATIME, MOUNT_ATTR_NOATIME },
};

/* They belong to a filesystem, not to a mount of it, so a bind leaves them as they are. */
static const char superblock_words[] = "async sync dirsync lazytime nolazytime mand nomand";

/* Nothing is left to do for these: filesystems decide on i_version, and refusals are reported. */
static const char settled_words[] = "defaults silent loud iversion noiversion";

static const char own_words[] = "bind rbind remount idmap ridmap tmpcopyup";

static void set_flag(struct mount_attrs *attrs, const struct flag *flag)
{
	if (attrs->set & flag->spared)
		return;
	attrs->set = (attrs->set & ~flag->field) | flag->value;
	attrs->clear &= ~flag->field;
	if (!flag->value || flag->field == ATIME)
		attrs->clear |= flag->field;
}

static bool take_flag(const char *word, struct plan_mount *mount)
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

static void take_word(struct arena *arena, const char *word, struct plan_mount *mount)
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
	else if (!*word || take_flag(word, mount) || text_has_word(own_words, word) ||
		 text_has_word(settled_words, word) || text_starts(word, "x-"))
		return;
	else if (mount->kind != PLAN_BIND || !text_has_word(superblock_words, word))
		*LIST_PUSH(arena, &mount->data) = word;
}

void plan_mount_options(struct arena *arena, const string_list *options, struct plan_mount *mount)
{
	string_list words = oci_mount_words(arena, options);

	LIST_EACH(word, words)
		take_word(arena, *word, mount);
}

void plan_mount_option_names(struct arena *arena, string_list *names)
{
	char *rest = arena_printf(arena, "%s %s %s", own_words, superblock_words, settled_words);

	for (const char *word; (word = strsep(&rest, " "));)
		*LIST_PUSH(arena, names) = word;
	for (const struct named_value *known = oci_propagation_names; known->name; known++)
		*LIST_PUSH(arena, names) = known->name;
	ARRAY_EACH(flag, flags) {
		*LIST_PUSH(arena, names) = flag->word;
		*LIST_PUSH(arena, names) = arena_printf(arena, "r%s", flag->word);
	}
}
