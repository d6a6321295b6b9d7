/* Tests of libocispec's field tables, and of decoding and encoding with them. */
#include "fixture.h"
#include "libocispec/state.h"
#include "json/document.h"

static const struct json_node *member_of(const struct json_node *object, const char *key)
{
	const struct json_node *member = object->child;

	while (member && !text_equal(member->key, key))
		member = member->next;
	return member;
}

static void check_same(const struct json_node *a, const struct json_node *b, const char *key)
{
	CHECK(b && a->type == b->type && a->count == b->count && text_equal(a->text, b->text),
	      "\"%s\" changed in the round trip", key);
	for (const struct json_node *x = a->child, *y = b->child; x; x = x->next, y = y->next)
		check_same(x, x->key ? member_of(b, x->key) : y, x->key ?: key);
}

/* Checks that every key of a schema is in `text`, so that no field is added without a test. */
static void check_covered(const struct schema *type, const char *text)
{
	for (const struct field *field = type->fields; field->key; field++) {
		CHECK(field->kind == FIELD_NODE || strstr(text, FORMAT("\"%s\":", field->key)),
		      EVERY_FIELD " lacks \"%s\"", field->key);
		if (field->type)
			check_covered(field->type, text);
	}
}

TEST(schema_every_field_round_trips)
{
	struct oci_config config = { 0 };
	struct json_document before, after;

	MUST(document_read(arena, EVERY_FIELD, &before, err));
	MUST(document_load(arena, EVERY_FIELD, &oci_config_schema, &config, err));
	check_covered(&oci_config_schema, before.text);
	for (enum json_style style = JSON_COMPACT; style <= JSON_PRETTY; style++) {
		const char *text = schema_to_text(arena, &oci_config_schema, &config, style);
		MUST(document_of(text, strlen(text), &after));
		check_same(before.root, after.root, "the config");
	}

	assert_int_equal(config.process->user.gid, 1001);
	assert_int_equal(config.process->rlimits.items[0].hard, UINT64_MAX);
	assert_int_equal(config.os.time_offsets.items[0].secs, INT64_MIN);
	assert_null(config.process->args.items[3]);
	assert_string_equal(config.hooks.at[OCI_START_CONTAINER].items[0].path, "/hooks/d");
	assert_string_equal(oci_hook_stage_name(OCI_POSTSTOP), "poststop");
}

TEST(schema_faults_have_file_line_column_and_path)
{
	struct oci_config config;

	assert_int_equal(decode(requote("{\r\n 'mounts': [\r\n  {'destination':'/a','type':'proc'},"
					"\r\n  {'options': [7]}]}"),
				&oci_config_schema, &config),
			 -EINVAL);
	assert_string_equal(err->text,
			    "t.json:4:16: mounts[1].options[0]: expected a string, found a number");
	REFUSED(decode("[]", &oci_config_schema, &config), EINVAL, "1:1: expected an object");
	REFUSED(decode("{}", &oci_config_schema, &config), EINVAL, "\"ociVersion\" is missing");
}

#define RLIMIT(soft, hard) "{'type':'RLIMIT_AS','soft':" soft ",'hard':" hard "}"
#define SECCOMP(members) LINUX("'seccomp':{'defaultAction':'SCMP_ACT_ALLOW'," members "}")

TEST(schema_refuses_wrong_values)
{
	static const char *const rows[][2] = {
		{ PROCESS("'user':{'uid':'1000'}"), "user.uid: expected a number, found a string" },
		{ PROCESS("'noNewPrivileges':'true'"), "expected a boolean, found a string" },
		{ PROCESS("'noNewPrivileges':''"), "expected a boolean" },
		{ PROCESS("'user':{'uid':4294967295}"), "from 0 to 4294967294" },
		{ PROCESS("'user':{'uid':4294967296}"), "from 0 to 4294967294" },
		{ PROCESS("'user':{'gid':-1}"), "user.gid: expected a whole number" },
		{ PROCESS("'user':{'uid':1.5}"), "found 1.5" },
		{ PROCESS("'user':{'uid':1e30}"), "found 1e30" },
		{ PROCESS("'user':{'additionalGids':[1,4294967295]}"), "additionalGids[1]: " },
		{ PROCESS("'user':{'uid':1,'UID':0}"), "user.UID: a second key for 'uid'" },
		{ PROCESS("'oomScoreAdj':-1001"), "from -1000 to 1000" },
		{ PROCESS("'env':['A=1',null]"), "env[1]: expected a string, found null" },
		{ PROCESS("'env':['A']"), "env[0]: expected NAME=value" },
		{ PROCESS("'env':'A=1'"), "expected an array" },
		{ PROCESS("'rlimits':[" RLIMIT("0", "18446744073709551616") "]"), "[0].hard: " },
		{ PROCESS("'rlimits':[" RLIMIT("0", "-1") "]"), "[0].hard: " },
		{ PROCESS("'rlimits':[" RLIMIT("2", "1") "]"), "soft limit is above" },
		{ PROCESS("'rlimits':[" RLIMIT("1", "1") "," RLIMIT("1", "1") "]"), "two entries" },
		{ "'process':{'args':[],'cwd':'/'}", "names no program" },
		{ "'process':{'args':['sh'],'cwd':'tmp'}", "cwd: expected an absolute path" },
		{ "'root':{'path':''}", "root: 'path' is missing or empty" },
		{ "'mounts':[{'destination':'/a'}]", "mounts[0]: a mount needs a 'type'" },
		{ MOUNT("bind", "/a", ""), "needs a 'source'" },
		{ "'hooks':{'poststop':[{'path':'/a','timeout':0}]}", "poststop[0].timeout: " },
		{ "'annotations':{'':'x'}", "a key may not be empty" },
		{ "'annotations':{'a':1}", "annotations.a: expected a string" },
		{ LINUX("'namespaces':[{'type':'net'}]"), "unknown value 'net' && network" },
		{ LINUX("'namespaces':[{'type':'pid'},{'type':'pid'}]"), "two entries" },
		{ LINUX("'timeOffsets':{'realtime':{}}"), "unknown clock" },
		{ LINUX("'timeOffsets':{'boottime':{'secs':9223372036854775808}}"), "secs: " },
		{ LINUX("'timeOffsets':{'boottime':{'secs':-9223372036854775809}}"), "secs: " },
		{ LINUX("'personality':{'domain':'LINUX','flags':['X']}"), "defines no 'flags'" },
		{ RESOURCES("'memory':{'limit':-2}"), "memory.limit: && from -1 to" },
		{ RESOURCES("'devices':[{'allow':true,'access':'rx'}]"), "r, w and m" },
		{ RESOURCES("'unified':{'../memory.max':'1'}"), "must name a file of the cgroup" },
		{ RESOURCES("'unified':{'a/memory.max':'1'}"), "must name a file of the cgroup" },
		{ RESOURCES("'unified':{'..':'1'}"), "must name a file of the cgroup" },
		{ RESOURCES("'hugepageLimits':[{'pageSize':'2MB/..','limit':1}]"), "pageSize: " },
		{ SECCOMP("'architectures':['x86']"), "unknown architecture" },
		{ SECCOMP("'defaultErrnoRet':1"), "take an errno" },
		{ SECCOMP("'defaultErrnoRet':4095"), "from 0 to 4094" },
		{ SECCOMP("'listenerMetadata':'m'"), "needs 'listenerPath'" },
		{ SECCOMP("'syscalls':[{'args':[{'index':6}]}]"), "index: && from 0 to 5" },
	};
	struct oci_config config;

	ARRAY_EACH(row, rows) {
		CHECK(decode(config_text((*row)[0]), &oci_config_schema, &config) == -EINVAL,
		      "%s was accepted", (*row)[0]);
		CONTAINS((*row)[0], err->text, (*row)[1]);
	}
}

TEST(schema_reads_what_go_writes)
{
	static const char *const rows[][2] = {
		{ "'mounts':null,'linux':null,'hostname':''", "!mounts && !linux && !hostname" },
		{ SECCOMP("'syscalls':[{'names':null,'action':'SCMP_ACT_LOG'}]"), "SCMP_ACT_LOG" },
		{ LINUX("'rootfsPropagation':''"), "!rootfsPropagation" },
		{ "'windows':{'a':[null]},'future':1", "!windows && !future" },
		{ "'HostName':'box'", "'hostname':'box'" },
		{ "'annotations':{'a':'1','A':''}", "{'a':'1','A':''}" },
		{ RESOURCES("'pids':{'limit':0}"), "'pids':{'limit':0}" },
		{ RESOURCES("'pids':{'limit':null}"), "!pids" },
	};

	ARRAY_EACH(row, rows)
		CONTAINS((*row)[0], encode(&oci_config_schema, config_of((*row)[0])), (*row)[1]);
}

TEST(schema_takes_any_1_x_version)
{
	static const char *const versions[] = { "1.0.0", "1.0.2-dev", "1.99.0", "2.0.0",
						"0.6",   "10.0",      "1.",     "1" };
	struct oci_config config;

	ARRAY_EACH(version, versions) {
		const char *text = FORMAT("{'ociVersion':'%s','root':{'path':'r'}}", *version);
		CHECK((decode(requote(text), &oci_config_schema, &config) == 0) ==
			      (version < versions + 3),
		      "%s", *version);
	}
}

static void note_warning(const char *text)
{
	error_set(err, EINVAL, "%s", text);
}

TEST(schema_wrong_case_warns_or_if_strict_fails)
{
	const char *text = requote("{'Pids':{'limit':7}}");
	struct oci_resources resources = { 0 };
	struct json_document doc;
	struct json_error fault;
	struct schema_decoder decoder = { .arena = arena, .doc = &doc, .warn = note_warning };

	MUST(document_of(text, strlen(text), &doc));
	MUST(schema_decode(&decoder, doc.root, &oci_resources_schema, &resources, &fault));
	assert_int_equal(resources.pids.limit.value, 7);
	CONTAINS(text, err->text, "taking key 'Pids' for 'pids'");

	decoder.strict = true;
	assert_true(schema_decode(&decoder, doc.root, &oci_resources_schema, &resources, &fault) <
		    0);
	CONTAINS(text, fault.text, "Pids: unknown key; expected one of && pids");
}

TEST(schema_state_for_agents_round_trips)
{
	const char *text =
		requote("{'ociVersion':'1.3.0','fds':['seccompFd'],'pid':7,'metadata':'m',"
			"'state':{'ociVersion':'1.3.0','id':'a','status':'creating',"
			"'pid':7,'bundle':'/b','annotations':{'k':'v'}}}\n");
	struct oci_process_state message;

	MUST(decode(text, &oci_process_state_schema, &message));
	assert_string_equal(encode(&oci_process_state_schema, &message), text);
}
