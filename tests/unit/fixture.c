#include "fixture.h"

#include <linux/magic.h>
#include <linux/sched.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/path.h"
#include "state/idrange.h"

static struct host_disk disks[] = { { 8, 0 }, { 8, 16 } };

const struct host_facts imagined_host = {
	.known_caps = CAP_BIT(41) - 1,
	.held_caps = (CAP_BIT(41) - 1) & ~CAP_BIT(CAP_SYS_RESOURCE),
	.max_files = 20000,
	.max_signals = 60000,
	.max_queue_bytes = 819200,
	.disks = { disks, COUNT_OF(disks) },
};

int document_of(const char *text, size_t size, struct json_document *doc)
{
	struct json_error fault;

	/* A copy without a NUL after it, so that the sanitizer sees a read past the end. */
	*doc = (struct json_document){ "t.json", arena_copy(arena, text, size), size };
	return json_parse(arena, doc, &fault) < 0 ? error_set(err, EINVAL, "%s", fault.text) : 0;
}

int decode(const char *text, const struct schema *type, void *out)
{
	struct json_document doc;
	struct json_error fault;

	memset(out, 0, type->size);
	TRY(document_of(text, strlen(text), &doc));
	if (schema_decode(&(struct schema_decoder){ arena, &doc }, doc.root, type, out, &fault) < 0)
		return error_set(err, EINVAL, "%s", fault.text);
	return 0;
}

const char *encode(const struct schema *type, const void *object)
{
	return schema_to_text(arena, type, object, JSON_COMPACT);
}

const char *config_text(const char *members)
{
	const char *process =
		strstr(members, "'process'") ? "" : "'process':{'args':['sh'],'cwd':'/'},";

	return requote(FORMAT("{'ociVersion':'1.3.0',%s%s%s%s}", process,
			      strstr(members, "'root':") ? "" : "'root':{'path':'/image'}",
			      *members && !strstr(members, "'root':") ? "," : "", members));
}

struct oci_config *config_of(const char *members)
{
	struct oci_config *config = ARENA_NEW(arena, struct oci_config);

	CHECK(decode(config_text(members), &oci_config_schema, config) == 0, "%s: %s", members,
	      err->text);
	return config;
}

int policy_of(const char *text, struct policy *policy)
{
	struct json_document doc;

	TRY(document_of(requote(text), strlen(text), &doc));
	return policy_decode(arena, &doc, policy, err);
}

const struct profile *profile_of(const char *name_or_members)
{
	struct policy policy = { 0 };

	if (profile_builtin(name_or_members))
		return profile_builtin(name_or_members);
	MUST(policy_of(FORMAT("{'profiles':{'p':{%s}}}", name_or_members), &policy));
	return policy.profiles.items;
}

const struct cgroup_layout *layout_of(bool hybrid)
{
	static struct cgroup_hierarchy v1[] = {
		{ "memory", "/" }, { "cpu,cpuacct", "/" }, { "cpuset", "/" },
		{ "blkio", "/" },  { "pids", "/" },
	};
	static const struct cgroup_layout layouts[] = {
		{ .mount = CGROUP_ROOT, .own = "/" },
		{ .mount = CGROUP_ROOT "/unified",
		  .own = "/",
		  .hybrid = true,
		  .v1 = { v1, COUNT_OF(v1) } },
	};

	return &layouts[hybrid];
}

/*
 * Whatever is not listed is a plain directory, or a socket if its name says so.  /link/X is a link
 * to /X.
 */
static struct host_path inspect(const char *path)
{
	const struct {
		const char *path;
		long magic;
		dev_t device;
		mode_t mode;
	} special[] = {
		{ "/proc", PROC_SUPER_MAGIC },
		{ "/proc/1", PROC_SUPER_MAGIC },
		{ "/sys", SYSFS_MAGIC },
		{ "/mnt/cgroup", CGROUP2_SUPER_MAGIC },
		{ "/dev/pts", DEVPTS_SUPER_MAGIC },
		{ "/dev/null", 0, makedev(1, 3), S_IFCHR },
		{ "/dev/kvm", 0, makedev(10, 232), S_IFCHR },
		{ "/dev/ram3", 0, makedev(1, 3), S_IFBLK },
	};

	path = path_clean(arena, path);
	while (text_starts(path, "/link/"))
		path += strlen("/link");
	struct host_path found = {
		.real = path,
		.mode = strstr(path, ".sock") ? S_IFSOCK : S_IFDIR,
		.is_root = text_has_word("/ /mnt/host", path),
		.is_dev = text_equal(path, "/dev"),
	};
	ARRAY_EACH(known, special) {
		if (!text_equal(known->path, path))
			continue;
		found.magic = known->magic;
		found.device = known->device;
		found.mode = known->mode ?: S_IFDIR;
	}
	return found;
}

int harden(const struct profile *profile, struct oci_config *config, struct hardener *h)
{
	struct bundle_facts facts = {
		.root = inspect(config->root.path),
		.sources = arena_alloc(arena, config->mounts.count, sizeof *facts.sources),
		.first_id = IDRANGE_FIRST,
	};

	*LIST_PUSH(arena, &facts.private_dirs) = "/var/state/sbx";
	LIST_EACH(mount, config->mounts)
		if (oci_mount_is_bind(mount) && mount->source)
			facts.sources[mount - config->mounts.items] = inspect(mount->source);
	LIST_EACH(ns, config->os.namespaces) {
		facts.host_namespaces |= text_equal(ns->path, "/ns/host") ? ns->type : 0;
		facts.sealed_sibling |=
			ns->type == CLONE_NEWNET && text_equal(ns->path, "/ns/sealed");
	}
	*h = (struct hardener){ .arena = arena, .profile = profile, .host = &imagined_host };
	return harden_config(h, &facts, config, err);
}

int plan_of(const struct profile *profile, const struct oci_config *config, bool hybrid,
	    struct plan *plan)
{
	const oci_id_mappings *ids = &config->os.uid_mappings;
	struct plan_options options = { .owns_id_range = ids->count &&
							 ids->items[0].host_id == IDRANGE_FIRST };
	struct planner planner = {
		.arena = arena,
		.config = config,
		.profile = profile,
		.host = &imagined_host,
		.cgroups = layout_of(hybrid),
		.options = &options,
		.plan = plan,
	};

	*plan = (struct plan){ 0 };
	LIST_EACH(ns, config->os.namespaces)
		options.own_namespaces |= text_equal(ns->path, "/ns/host") ? ns->type : 0;
	return plan_container(&planner, err);
}

const char *settings_text(const cgroup_settings *settings)
{
	const char *text = "";

	LIST_EACH(first, *settings)
		for (const struct cgroup_setting *at = first; at; at = at->otherwise)
			text = FORMAT("%s %s=%s%s", text, at->file, at->value,
				      at->otherwise ? " or" : ";");
	return text;
}
