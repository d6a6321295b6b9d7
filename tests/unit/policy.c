/* The policy file, and the choice of a profile. */
#include "fixture.h"

#define GIB (UINT64_C(1) << 30)

static const char example[] =
	"{\n"
	"  'default_profile': 'strict',\n"
	"  'selectable_profiles': ['ci'],\n"
	"  'profiles': {\n"
	"    'ci': {\n"
	"      'extends': 'build',\n"
	"      'limits': { 'memory': '2G', 'cpus': 2, 'pids': 1024, 'timeout': 600 },\n"
	"      'max_limits': { 'memory': '8G' },\n"
	"      'network': { 'allow': ['example.org', '*.example.net', '192.0.2.0/24:5432'] },\n"
	"      'isolation': 'process'\n"
	"    }\n"
	"  }\n"
	"}\n";

static int choose(const struct policy *policy, const char *name, const char *annotations,
		  struct profile *profile)
{
	const struct oci_config *config = config_of(FORMAT("'annotations':{%s}", annotations));
	return policy_select(policy, name, &config->annotations, profile, err);
}

TEST(policy_example_reads_the_same_with_bom_and_crlf)
{
	const char *windows = "\xef\xbb\xbf";

	for (char *line, *rest = FORMAT("%s", example); (line = strsep(&rest, "\n"));)
		windows = FORMAT("%s%s\r\n\r\n", windows, line);

	const char *texts[] = { example, windows };
	ARRAY_EACH(text, texts) {
		struct policy policy;

		MUST(policy_of(*text, &policy));
		const struct profile *ci = policy.profiles.items;
		assert_string_equal(policy.default_profile, "strict");
		assert_string_equal(policy.selectable.items[0], "ci");
		assert_true(ci->hardened && ci->sealed_network && ci->egress.allow.count == 3);
		assert_int_equal(ci->capabilities, profile_builtin("build")->capabilities);
		CONTAINS(
			"ci", encode(&profile_schema, ci),
			"'limits':{'memory_bytes':2147483648,'cpu_thousandths':2000,'pids':1024,"
			"'files':4096,'timeout_ms':600000 && 'max_limits':{'memory_bytes':8589934592}");
	}
}

#define PROFILE(members) "{'profiles':{'a':{" members "}}}"

TEST(policy_faults_name_their_place)
{
	static const char *const rows[][2] = {
		{ "{'profile':{}}", "t.json:1:12: profile: unknown key && default_profile" },
		{ "{'Profiles':{}}", "unknown key" },
		{ "{'version':2}", "reads version 1 only" },
		{ "{'default_profile':'a'}", "default_profile: there is no profile 'a'" },
		{ "{'selectable_profiles':['oci',7]}", "[1]: expected a profile" },
		{ "{'profiles':{'strict':{}}}", "a built-in profile cannot be changed" },
		{ "{'profiles':{'a/b':{}}}", "a name is 1 to 64" },
		{ "{'profiles':{'a':{'extends':'b'},'b':{'extends':'a'}}}", "in a circle" },
		{ PROFILE("'extends':'a'"), "profiles.a.extends: && in a circle" },
		{ PROFILE("'extends':'b'"), "there is no profile 'b'" },
		{ PROFILE("'hardened':false"), "profiles.a.hardened: unknown key" },
		{ PROFILE("'limits':{'ram':1}"), "limits.ram: unknown key && memory" },
		{ PROFILE("'limits':{'memory':512}"), "without a unit is bytes" },
		{ PROFILE("'limits':{'memory':''}"), "limits.memory: '' is not a size" },
		{ PROFILE("'limits':{'pids':0}"), "out of range && 'none'" },
		{ PROFILE("'limits':{'pids':-1}"), "not a whole number" },
		{ PROFILE("'limits':{'cpus':0.001}"), "out of range" },
		{ PROFILE("'max_limits':{'timeout':false}"), "found a boolean" },
		{ PROFILE("'network':'host'"), "expected 'none', 'engine'" },
		{ PROFILE("'network':[]"), "expected 'none', 'engine'" },
		{ PROFILE("'network':{'block':[]}"), "network.block: unknown key" },
		{ PROFILE("'network':{'allow':['a b']}"), "network: rule 'a b': expected" },
		{ PROFILE("'allow':['mount']"), "unknown value 'mount' && ptrace" },
		{ PROFILE("'isolation':'vm'"), "isolation: expected 'process', 'gvisor'" },
	};
	struct policy policy;

	ARRAY_EACH(row, rows) {
		CHECK(policy_of((*row)[0], &policy) == -EINVAL, "%s was accepted", (*row)[0]);
		CONTAINS((*row)[0], err->text, (*row)[1]);
	}
}

TEST(policy_profiles_inherit_in_any_order)
{
	struct policy policy;
	struct profile profile;

	MUST(policy_of("{'default_profile':'a','profiles':{"
		       "'a':{'extends':'b','limits':{'cpus':'none'},'allow':['32-bit']},"
		       "'c':{'extends':'strict','limits':{'memory':'1 GiB'},'allow':['ptrace']},"
		       "'b':{'extends':'c','network':'engine'}}}",
		       &policy));
	MUST(choose(&policy, NULL, "", &profile));
	assert_string_equal(profile.name, "a");
	assert_true(profile.hardened && !profile.sealed_network);
	assert_int_equal(profile.allow, FILTER_PTRACE | FILTER_32_BIT);
	assert_int_equal(profile_limit(&profile, LIMIT_MEMORY, 0), GIB);
	assert_int_equal(profile_limit(&profile, LIMIT_CPUS, 0), 0);
	assert_int_equal(profile_limit(&profile, LIMIT_PIDS, 0), 512);

	MUST(choose(&policy, "oci", "", &profile));
	assert_false(profile.hardened);
	MUST(choose(&(struct policy){ 0 }, NULL, "", &profile));
	assert_string_equal(profile.name, "strict");
	REFUSED(choose(&policy, "d", "", &profile), EINVAL, "there is no profile \"d\"");
}

TEST(policy_annotations_raise_the_isolation_level_and_never_lower_it)
{
	struct policy policy;
	struct profile profile;

	MUST(policy_of(PROFILE("'isolation':'gvisor'"), &policy));
	MUST(choose(&policy, "a", "'sbx.isolation':'process'", &profile));
	assert_int_equal(profile.isolation, ISOLATION_GVISOR);
	MUST(choose(&policy, "a", "'sbx.isolation':'microvm'", &profile));
	assert_int_equal(profile.isolation, ISOLATION_MICROVM);
	MUST(choose(&policy, "strict", "'sbx.isolation':'wasm'", &profile));
	assert_int_equal(profile.isolation, ISOLATION_WASM);
	REFUSED(choose(&policy, "a", "'sbx.isolation':'wasm'", &profile), EPERM, "place of gvisor");
	REFUSED(choose(&policy, "a", "'sbx.isolation':'vm'", &profile), EINVAL, "is no level");
}

TEST(policy_annotations_only_tighten)
{
	static const struct {
		const char *annotations;
		enum limit kind;
		uint64_t asked, applied;
	} rows[] = {
		{ "'sbx.memory':'64m'", LIMIT_MEMORY, 0, 64 << 20 },
		{ "'sbx.memory':'64m'", LIMIT_MEMORY, GIB, 64 << 20 },
		{ "'sbx.memory':'1g'", LIMIT_MEMORY, 0, 512 << 20 },
		{ "'sbx.memory':'9g'", LIMIT_MEMORY, 8 * GIB, 2 * GIB },
		{ "'sbx.memory':'none'", LIMIT_MEMORY, 8 * GIB, 2 * GIB },
		{ "'sbx.pids':'none'", LIMIT_PIDS, 0, 512 },
		{ "'sbx.timeout':'5'", LIMIT_TIMEOUT, 0, 5000 },
		{ "'sbx.cpus':'0.5','sbx.profile':'build'", LIMIT_CPUS, 0, 500 },
		{ "'sbxmemory':'?','org.sbx.memory':'?'", LIMIT_MEMORY, 0, 512 << 20 },
	};
	struct policy policy;
	struct profile profile;

	MUST(policy_of("{'selectable_profiles':['build'],"
		       "'profiles':{'a':{'max_limits':{'memory':'2g'}}}}",
		       &policy));
	ARRAY_EACH(row, rows) {
		MUST(choose(&policy, "a", row->annotations, &profile));
		CHECK(profile_limit(&profile, row->kind, row->asked) == row->applied, "%s",
		      row->annotations);
	}
	MUST(choose(&policy, "a", "'sbx.profile':'build'", &profile));
	assert_string_equal(profile.name, "build");
	MUST(choose(&policy, "a", "'sbx.profile':'a'", &profile));
	REFUSED(choose(&policy, "a", "'sbx.profile':'oci'", &profile), EPERM,
		"selectable_profiles");
	REFUSED(choose(&policy, "a", "'sbx.memroy':'1g'", &profile), EINVAL, "unknown key");
	REFUSED(choose(&policy, "a", "'sbx.pids':'0'", &profile), ERANGE, "annotation sbx.pids");
}
