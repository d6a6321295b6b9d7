if HAVE_CMOCKA
check_PROGRAMS += unit-tests
unit_tests_SOURCES = src/cmd/sbx-microvm/commands.c src/cmd/sbx-microvm/sessions.c \
	tests/unit/base.c \
	tests/unit/bpf.c \
	tests/unit/builtin_filter.c \
	tests/unit/bundle_filter.c \
	tests/unit/ceiling.c \
	tests/unit/condense.c \
	tests/unit/confine.c \
	tests/unit/copytree.c \
	tests/unit/creds.c \
	tests/unit/editors.c \
	tests/unit/egress.c \
	tests/unit/engines.c \
	tests/unit/fixture.c \
	tests/unit/formats.c \
	tests/unit/harden.c \
	tests/unit/harden_random.c \
	tests/unit/http.c \
	tests/unit/inroot.c \
	tests/unit/json.c \
	tests/unit/microvm.c \
	tests/unit/plan.c \
	tests/unit/policy.c \
	tests/unit/pool.c \
	tests/unit/protocol.c \
	tests/unit/resources.c \
	tests/unit/runner_spec.c \
	tests/unit/sandbox_input.c \
	tests/unit/scheduler.c \
	tests/unit/scenario.c \
	tests/unit/schema.c \
	tests/unit/spread.c \
	tests/unit/state.c \
	tests/unit/support.c \
	tests/unit/unit.c \
	tests/unit/unit_property.c \
	tests/unit/verdict.c \
	tests/unit/workspace.c
unit_tests_LDADD = $(LAYERS) $(DEPS_LIBS) $(CMOCKA_LIBS) -lm -lresolv
endif
