/*
 * What holds for any config, annotations, exec, update and profile: see scenario.h.  The inputs are
 * drawn from the field tables, so a new field is tried too, or fails the test for want of values.
 */
#include "scenario.h"

enum { PLANS = 600, TRIES = 2500 };

#define SIZES "0|-1|4194304|900000000|5000000000|9223372036854775807"
#define TIMES "0|1|1000|33333|100000|1000000"
#define CAPS "'CAP_CHOWN'|'cap_setuid'|'CAP_SYS_ADMIN'|'CAP_NET_BIND_SERVICE'|'21'"
#define PATHS "'/a'|'/dev'|'/sys'|'sys/'|'/proc'|'/dev/shm'"

/* By "parent.key", or else by "key".  Other numbers are 0, 1 or 2, and an enum takes any name. */
static const struct pair pools[] = {
	{ "ociVersion", "'1.3.0'" },
	{ "root.path", "'/image'|'/link/image'|'/srv'|'/a'|'/b'|'/c'|'/d'|'/e'|'/f'|'/mnt/host'" },
	{ "namespaces.path", "'/ns/host'|'/ns/pod'|'/ns/sealed'" },
	{ "mounts.type", "'tmpfs'|'tmpfs'|'bind'|'bind'|'proc'|'sysfs'|'cgroup'|'devpts'|'ext4'" },
	{ "source", "'/srv'|'/link/srv'|'/sys'|'/sys/fs'|'/mnt/cgroup'|'/dev/kvm'|'/dev/ram3'|"
		    "'/dev/null'|'/dev/shm'|'/proc'|'/link/run'" },
	{ "destination", PATHS },
	{ "options", "'ro'|'rw'|'rro'|'rrw'|'nodev,rw'|'r\\'w'|'dev'|'rsuid'|'rshared'|'x-\\''|"
		     "'rbind'|'remount'|'size=1m'|'size=9g'|'size=0'|'size=90%'|'si\\'ze=9g'|"
		     "'nr_blocks=9m'|'nr_inodes=200'|'nr_inodes=9m'|'x-\\',size=1m,\\''" },
	{ "path", "'/a'|'/dev/null'|'/dev/sda'" },
	{ "cwd", "'/'" },
	{ "maskedPaths", "'/a'|'/proc/kcore'" },
	{ "readonlyPaths", "'/a'|'/proc/sys'" },
	{ "env", "'A=1'|'SBX_TIMEOUT=none'|'SBX_EXEC_TIMEOUT=9h'|'SBX_EXEC_MEMORY=9g'" },
	{ "bounding", CAPS },
	{ "effective", CAPS },
	{ "inheritable", CAPS },
	{ "permitted", CAPS },
	{ "ambient", CAPS },
	{ "hard", "0|5000|90000|18446744073709551615" },
	{ "soft", "0|10|90000" },
	{ "oomScoreAdj", "-5|0|5" },
	{ "nice", "-5|0|5" },
	{ "major", "1|8|8|8|136" },
	{ "minor", "0|3|16" },
	{ "rate", "0|5|900000000|18446744073709551615" },
	{ "access", "'r'|'rwm'" },
	{ "memory.limit", SIZES },
	{ "swap", SIZES },
	{ "pids.limit", "0|-1|1|700|250000" },
	{ "quota", TIMES "|-1|9223372036854775807" },
	{ "period", TIMES },
	{ "burst", TIMES },
	{ "cpus", "'0'|'999'" },
	{ "kernel", "0|-1" },
	{ "useHierarchy", "true" },
	{ "leafWeight", "0" },
	{ "classID", "0" },
	{ "pageSize", "'2MB'" },
	{ "architectures", "'SCMP_ARCH_X86'" },
	{ "names", "'mount'|'seccomp'|'sendmsg'" },
	{ "timeOffsets{}", "'monotonic'|'boottime'" },
	{ "netDevices{}", "'eth0'" },
	{ "rdma{}", "'mlx5_0'" },
	{ "sysctl{}", "'net.ipv4.ip_forward'|'net/ipv4/ip_unprivileged_port_start'|'kernel.sem'" },
	{ "unified{}", "'cpu.max'|'memory.max'|'memory.swap.max'|'pids.max'|'memory.min'|'io.max'|"
		       "'hugetlb.2MB.max'|'cpu.uclamp.min'" },
	{ "unified",
	  "'max'|'0'|'5000'|'9000000000'|'max\\n'|'1\\n90000'|'90000 1000'|'8:0 rbps=max'" },
};

static const char any_text[] = "args hostname domainname apparmorProfile selinuxLabel initial "
			       "final cgroupsPath sysctl mountLabel nodes mems name listenerPath "
			       "listenerMetadata";

/* No plan has these: they are refused by name.  Annotations are drawn apart. */
static const char left_out[] = "vm intelRdt priorities personality.flags annotations";

/* These are what makes a container, or what the ceiling is about, so they come more often. */
static const char usual[] = "process linux resources namespaces mounts options source type "
			    "destination cwd args syscalls names memory cpu limit quota period";

typedef LIST(const struct field *) fields;

static const char *some_of(const char *pool)
{
	string_list values = { 0 };

	char *rest = requote(pool);
	do
		*LIST_PUSH(arena, &values) = strsep(&rest, "|");
	while (rest);
	return values.items[random_below(values.count)];
}

static const char *pool_of(const char *parent, const char *key)
{
	const char *path = FORMAT("%s.%s", parent, key);

	ARRAY_EACH(pool, pools)
		if (text_equal(pool->key, path) || text_equal(pool->key, key))
			return pool->value;
	return NULL;
}

static const char *some_name(const struct named_value *names)
{
	size_t count = 0;

	while (names[count].name)
		count++;
	return FORMAT("\"%s\"", names[random_below(count)].name);
}

static bool is_left_out(const char *parent, const char *key)
{
	return text_has_word(left_out, key) ||
	       text_has_word(left_out, FORMAT("%s.%s", parent, key));
}

static const char *some_object(const char *name, const struct schema *type, fields *used);

static const char *some_value(const char *parent, const struct field *field, fields *used)
{
	const char *pool = pool_of(parent, field->key);

	if (field->kind == FIELD_OBJECT)
		return some_object(field->key, field->type, used);
	if (field->kind == FIELD_ENUM)
		return some_name(field->names);
	if (field->kind == FIELD_FLAGS)
		return FORMAT("[%s]", some_name(field->names));
	if (field->kind == FIELD_BOOL || field->kind == FIELD_OPT_BOOL)
		return some_of(pool ?: "true|false");
	if (field->kind != FIELD_STRING)
		return some_of(pool ?: "0|1|2");
	CHECK(pool || text_has_word(any_text, field->key), "no values for %s.%s", parent,
	      field->key);
	return some_of(pool ?: "'0'");
}

static const char *some_member(const char *parent, const struct field *field, fields *used)
{
	const char *text = "";

	if (field->shape == FIELD_INLINE || field->shape == FIELD_POINTER)
		return some_value(parent, field, used);
	for (size_t left = random_below(4); left; left--) {
		const char *key = "";

		if (field->shape == FIELD_MAP)
			key = FORMAT("%s:", some_of(pool_of("", FORMAT("%s{}", field->key))));
		if (!*key || !strstr(text, key))
			text = FORMAT("%s,%s%s", text, key, some_value(parent, field, used));
	}
	return FORMAT(field->shape == FIELD_MAP ? "{%s}" : "[%s]", text + !!*text);
}

/* One that decodes.  `used` gains its fields. */
static const char *some_object(const char *name, const struct schema *type, fields *used)
{
	size_t before = used->count;

	for (int try = 0; try < TRIES; try++, used->count = before) {
		const char *text = "";

		for (const struct field *field = type->fields; field->key; field++) {
			bool often =
				text_has_word(usual, field->key) || text_equal(name, "blockIO");

			if (is_left_out(name, field->key) ||
			    (!field->required && (random_below(8) == 0) == often))
				continue;
			*LIST_PUSH(arena, used) = field;
			text = FORMAT("%s,\"%s\":%s", text, field->key,
				      some_member(name, field, used));
		}
		text = FORMAT("{%s}", text + !!*text);
		if (text_equal(name, "timeOffsets") || /* which is judged by its key */
		    decode(text, type, arena_alloc(arena, 1, type->size)) == 0)
			return text;
	}
	unit_fail(__FILE__, __LINE__, "no %s decodes: %s", name, err->text);
}

/* Of each kind now and then, as a policy file or an annotation spells it. */
static const char *some_limits(const char *prefix, char dash)
{
	const char *text = "";

	for (enum limit kind = 0; kind < LIMIT_IDLE_TIMEOUT; kind++) {
		char *name = FORMAT("%s", limit_name(kind));
		const char *value;

		if (random_below(kind <= LIMIT_FILES ? 3 : 12))
			continue;
		do
			value = ONE_OF("none", "0.25", "3", "200", "9999", "64MiB", "2g");
		while (limit_parse(kind, value, &(uint64_t){ 0 }, err) < 0);
		for (char *at = name; (at = strchr(at, '-')); at++)
			*at = dash;
		text = FORMAT("%s,'%s%s':'%s'", text, prefix, name, value);
	}
	return text + !!*text;
}

static const char *some_profile(void)
{
	return FORMAT("{'extends':'%s','limits':{%s},'max_limits':{%s},'network':%s,'root':%s,"
		      "'isolation':%s,'allow':[%s],'tenant_controls':[%s]}",
		      ONE_OF("strict", "build", "oci"), some_limits("", '_'), some_limits("", '_'),
		      ONE_OF("null", "'engine'", "{'mirrors':{'pip':'https://a.test/'}}"),
		      some_name(profile_root_names), some_name(profile_isolation_names),
		      random_below(2) ? "" : some_name(profile_allow_names),
		      random_below(2) ? "" : some_name(profile_tenant_names));
}

static const char *some_scenario(fields *used)
{
	const char *limits = some_limits("sbx.", '-');
	const char *annotations =
		FORMAT("%s%s%s'sbx.isolation':%s", limits, *limits ? "," : "",
		       ONE_OF("", "", "", "", "", "", "'sbx.profile':'b',", "'sbx.profile':'oci',"),
		       random_below(2) ? "'process'" : some_name(profile_isolation_names));

	return requote(FORMAT(
		"{'policy':{'default_profile':'a','selectable_profiles':['b'],'profiles':{'a':%s,"
		"'b':%s}},'hybrid':%s,'config':{'annotations':{%s},%s,'exec':%s,'updates':[%s,%s]}",
		some_profile(), some_profile(), ONE_OF("true", "false"), annotations,
		some_object("", &oci_config_schema, used) + 1,
		some_object("process", &oci_process_schema, used),
		some_object("resources", &oci_resources_schema, used),
		some_object("resources", &oci_resources_schema, used)));
}

static bool holds(const fields *list, const struct field *wanted)
{
	LIST_EACH(field, *list)
		if (*field == wanted)
			return true;
	return false;
}

/* The key of a field that is not among them, or NULL. */
static const char *missing(const char *name, const struct schema *type, const fields *list)
{
	const char *key = NULL;

	for (const struct field *field = type->fields; field->key && !key; field++) {
		if (is_left_out(name, field->key))
			continue;
		if (!holds(list, field))
			return field->key;
		key = field->type ? missing(field->key, field->type, list) : NULL;
	}
	return key;
}

TEST(harden_random_is_idempotent_and_below_the_ceiling)
{
	AUTO_ARENA struct arena lasting = { 0 };
	const char *untried = "";
	fields planned = { 0 };

	for (int round = 0, plans = 0; plans < PLANS || untried; round++, arena_free(arena)) {
		CHECK(round < 100 * PLANS, "%d plans, and none with %s", plans, untried);
		fields used = { 0 };
		const char *text = some_scenario(&used);
		enum scenario_end end = scenario_play(text, strlen(text));

		CHECK(end != SCENARIO_UNREAD, "%s: %s", err->text, text);
		if (end != SCENARIO_PLANNED)
			continue;
		LIST_EACH(field, used)
			if (!holds(&planned, *field))
				*LIST_PUSH(&lasting, &planned) = *field;
		if (++plans >= PLANS)
			untried = missing("", &oci_config_schema, &planned);
	}
}

TEST(harden_random_under_oci_changes_nothing)
{
	for (int round = 0; round < PLANS / 4; round++, arena_free(arena)) {
		struct oci_config config;
		struct hardener h;

		MUST(decode(some_object("", &oci_config_schema, &(fields){ 0 }), &oci_config_schema,
			    &config));
		const char *before = encode(&oci_config_schema, &config);
		MUST(harden(profile_of("oci"), &config, &h));
		assert_string_equal(encode(&oci_config_schema, &config), before);
		assert_int_equal(h.changes.count, 0);
	}
}

/* What the test above and the fuzzer have found. */
TEST(harden_random_finds_stay_mended)
{
	static const char *const rows[][3] = {
		{ "'root':'read-only','max_limits':{'disk':'2m'}",
		  MOUNT("tmpfs", "/t", "'size=1m','si\\'ze=9g'"), "" },
		{ "'root':'read-only','max_limits':{'disk':'2m'}",
		  MOUNT("tmpfs", "/t", "'size=9g','x-\\',size=1m,\\''"), "" },
		{ "'limits':{'disk_iops':9}",
		  RESOURCES("'blockIO':{'throttleReadIOPSDevice':[{'major':8,'minor':0,"
			    "'rate':18446744073709551615}]}"),
		  "" },
		{ "'max_limits':{'cpus':1}", RESOURCES("'cpu':{'quota':100000}"),
		  "{'cpu':{'period':1000,'quota':1}},"
		  "{'cpu':{'period':1000,'quota':1000,'cpus':'999'}},{'cpu':{'quota':100000}}" },
	};

	for (int hybrid = 0; hybrid < 2; hybrid++) {
		ARRAY_EACH(row, rows) {
			const char *text = requote(FORMAT(
				"{'policy':{'default_profile':'a','profiles':{'a':{%s}}},'hybrid':%s,"
				"'config':%s,'updates':[%s]}",
				(*row)[0], hybrid ? "true" : "false", config_text((*row)[1]),
				(*row)[2]));
			CHECK(scenario_play(text, strlen(text)) == SCENARIO_PLANNED, "%s",
			      err->text);
		}
	}
}
