/* What holds for any config, annotations and profile.  The ceiling is checked in the plan. */
#include <linux/sched.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "fixture.h"

enum { ROUNDS = 1500 };

#define SIZE ONE_OF("null", "0", "-1", "4194304", "900000000", "5000000000", "9223372036854775807")
#define COUNT ONE_OF("null", "0", "-1", "1", "700", "250000", "9223372036854775807")
#define LIST_OF(most, make) list_of(random_below((most) + 1), make)

static const char *list_of(size_t count, const char *(*make)(size_t index))
{
	const char *text = "";

	for (size_t i = 0; i < count; i++)
		text = FORMAT("%s%s%s", text, i ? "," : "", make(i));
	return text;
}

static const char *some_limit(size_t kind)
{
	static const char *const values[][3] = {
		{ "none", "64m", "2g" },
		{ "none", "0.25", "3" },
		{ "none", "20", "2000" },
		{ "none", "99", "9999" },
	};
	return FORMAT("%s':'%s'", limit_name(kind), PICK(values[kind]));
}

static const char *some_key(size_t kind)
{
	return FORMAT("'%s", some_limit(kind));
}

static const char *some_annotation(size_t kind)
{
	return FORMAT("'sbx.%s", some_limit(kind));
}

static const char *some_capability(size_t index)
{
	(void)index;
	return ONE_OF("'CAP_CHOWN'", "'cap_setuid'", "'CAP_SYS_ADMIN'", "'CAP_NET_RAW'", "'21'");
}

static const char *some_option(size_t index)
{
	(void)index;
	return ONE_OF("'ro'", "'rw'", "'rro'", "'rrw'", "'nodev,rw'", "'r\\'w'", "'dev'", "'suid'",
		      "'rshared'", "'x-\\''");
}

static const char *some_mount(size_t index)
{
	(void)index;
	const char *what = ONE_OF("'proc','destination':'/proc'", "'sysfs','destination':'sys/'",
				  "'cgroup','destination':'/c'", "'tmpfs','destination':'/dev'");
	if (random_below(2)) {
		const char *source = ONE_OF("/srv", "/link/srv", "/sys", "/sys/fs", "/dev/kvm",
					    "/dev/null", "/dev/shm");
		what = FORMAT("'bind','source':'%s','destination':'%s'", source,
			      ONE_OF("/a", "/dev", "/sys", "/dev/shm"));
	}
	return FORMAT("{'type':%s,'options':[%s]}", what, LIST_OF(3, some_option));
}

static const char *some_namespace(size_t index)
{
	static const char *const types[] = { "network", "pid", "mount", "ipc", "uts", "cgroup" };
	return FORMAT("{'type':'%s','path':'%s'}", types[index], ONE_OF("", "/ns/host", "/ns/pod"));
}

static const char *some_unified(size_t index)
{
	static const char *const keys[] = { "cpu.max", "memory.max", "memory.swap.max",
					    "pids.max" };

	if (random_below(2))
		return FORMAT("'hugetlb.%zuMB.max':'1'", index);
	return FORMAT(
		"'%s':'%s'", keys[index],
		ONE_OF("max", "0", "5000", "9000000000", "max\\n", "1\\n90000", "90000 1000"));
}

static const char *some_config(void)
{
	const char *caps = LIST_OF(3, some_capability);
	const char *process = FORMAT(
		PROCESS("'capabilities':{'bounding':[%s],'permitted':[%s],'effective':[%s],"
			"'inheritable':[%s],'ambient':[%s]},'oomScoreAdj':%s,'rlimits':[%s]"),
		caps, caps, caps, caps, caps, ONE_OF("null", "-5", "5"),
		ONE_OF("", "{'type':'RLIMIT_NOFILE','soft':10,'hard':5000}",
		       "{'type':'RLIMIT_NOFILE','soft':90000,'hard':18446744073709551615}"));
	const char *resources =
		FORMAT("'memory':{'limit':%s,'swap':%s},'cpu':{'quota':%s,'period':%s},"
		       "'pids':{'limit':%s},'unified':{%s},'devices':[%s]",
		       SIZE, SIZE, COUNT, ONE_OF("null", "0", "1000", "33333", "1000000"), COUNT,
		       LIST_OF(4, some_unified), ONE_OF("", "{'allow':true}"));

	return FORMAT(
		"%s,'annotations':{%s},'mounts':[%s]," LINUX("'namespaces':[%s],'devices':[%s],"
							     "'resources':{%s}"),
		process, LIST_OF(4, some_annotation), LIST_OF(3, some_mount),
		LIST_OF(6, some_namespace), ONE_OF("", "{'path':'/dev/sda','type':'b','major':8}"),
		resources);
}

/* The number that the file ends up with, scaled by the period after it.  "max" is infinite. */
static double written(const struct plan *plan, const char *file)
{
	double value = __builtin_inf();

	LIST_EACH(setting, plan->settings) {
		char *end;

		if (!text_equal(setting->file, file))
			continue;
		value = strtod(setting->value, &end);
		if (end == setting->value)
			value = __builtin_inf();
		else if (*end == ' ')
			value = value * 1000 / strtod(end, NULL);
	}
	return value;
}

static const char *limit_above(const struct profile *profile, const struct plan *plan)
{
	double got[LIMIT_FILES + 1] = {
		[LIMIT_MEMORY] = written(plan, "memory.max") + written(plan, "memory.swap.max"),
		[LIMIT_CPUS] = written(plan, "cpu.max"),
		[LIMIT_PIDS] = written(plan, "pids.max"),
		[LIMIT_FILES] = __builtin_inf(),
	};

	LIST_EACH(limit, plan->process.rlimits)
		if (limit->resource == RLIMIT_NOFILE)
			got[LIMIT_FILES] = (double)limit->value.rlim_max;
	for (enum limit kind = 0; kind < COUNT_OF(got); kind++) {
		uint64_t max = profile->max_limits.of[kind];

		if ((max && got[kind] > (double)max) ||
		    (profile->limits.of[kind] && got[kind] == __builtin_inf()))
			return limit_name(kind);
	}
	return NULL;
}

static const char *privilege_above(const struct profile *profile, const struct plan *plan)
{
	const struct creds *creds = &plan->process.creds;
	const uint32_t own = CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;
	bool has_dev = false;

	if ((creds->bounding | creds->permitted | creds->effective | creds->inheritable |
	     creds->ambient) &
	    ~profile->capabilities)
		return "capabilities";
	if (!plan->process.no_new_privs || !plan->process.filters[1].length ||
	    text_starts(plan->process.oom_score_adj ?: "", "-"))
		return "the process";
	if (~(plan->created | plan->joined) & own || ~plan->created & (CLONE_NEWNS | CLONE_NEWNET))
		return "namespaces";
	LIST_EACH(rule, plan->device_rules)
		if (rule->allow && (rule->type != DEVICE_CHAR || rule->major == DEVICE_ANY))
			return "device rules";
	LIST_EACH(device, plan->rootfs.devices)
		if (S_ISBLK(device->mode))
			return "devices";
	LIST_EACH(mount, plan->rootfs.mounts) {
		const char *source = mount->source ?: "";
		bool writable =
			!(mount->attrs.set & MOUNT_ATTR_RDONLY) ||
			(mount->kind == PLAN_BIND && !(mount->tree_attrs.set & MOUNT_ATTR_RDONLY));

		has_dev |= text_equal(mount->destination, "/dev");
		if (text_equal(source, "/dev/kvm") ||
		    (writable && (text_has_word("proc sysfs cgroup", mount->type) ||
				  text_starts(source, "/sys"))))
			return "mounts";
	}
	return has_dev ? NULL : "the image's /dev";
}

/* Returns whether it came as far as a plan. */
static bool check_one(const char *members, const char *asked)
{
	struct oci_config *config = config_of(asked), saved;
	struct profile base = *profile_of(members), profile;
	struct policy policy = { .profiles = { &base, 1 } };
	struct hardener h;
	struct plan plan;

	MUST(policy_select(&policy, base.name, &config->annotations, &profile, err));
	const char *before = encode(&oci_config_type, config);
	MUST(harden(&profile, config, &h));
	const char *once = encode(&oci_config_type, config);
	CHECK(!h.changes.count || !text_equal(before, once), "{%s} only noted: %s", members, asked);

	/* Through text, as the container's record goes. */
	MUST(decode(once, &oci_config_type, &saved));
	MUST(harden(&profile, &saved, &h));
	CHECK(!h.changes.count && text_equal(encode(&oci_config_type, &saved), once),
	      "{%s} changes %s again: %s", members,
	      h.changes.count ? h.changes.items[0].field : "something", asked);

	if (plan_of(&profile, config, false, &plan) < 0) {
		CONTAINS(asked, err->text, "memory and swap together");
		return false;
	}
	const char *fault = limit_above(&base, &plan) ?: limit_above(&profile, &plan);
	if (!fault && base.hardened)
		fault = privilege_above(&base, &plan);
	CHECK(!fault, "{%s} is exceeded in %s: %s", members, fault, asked);
	return true;
}

TEST(harden_random_is_idempotent_and_below_the_ceiling)
{
	size_t planned = 0;

	for (int round = 0; round < ROUNDS; round++, arena_free(arena)) {
		const char *members = FORMAT("'extends':'%s','limits':{%s},'max_limits':{%s}",
					     ONE_OF("strict", "build", "oci"), LIST_OF(4, some_key),
					     LIST_OF(4, some_key));
		planned += check_one(members, some_config());
	}
	assert_in_range(planned, ROUNDS / 2, ROUNDS);
}

TEST(harden_random_under_oci_changes_nothing)
{
	for (int round = 0; round < ROUNDS / 10; round++) {
		struct oci_config *config = config_of(some_config());
		const char *before = encode(&oci_config_type, config);
		struct hardener h;

		MUST(harden(profile_of("oci"), config, &h));
		assert_string_equal(encode(&oci_config_type, config), before);
		assert_int_equal(h.changes.count, 0);
	}
}
