if HAVE_CMOCKA
check_PROGRAMS += unit-tests
unit_tests_SOURCES = \
	tests/unit/base.c tests/unit/bpf.c tests/unit/bpf.h tests/unit/bundle_filter.c \
	tests/unit/builtin_filter.c tests/unit/condense.c tests/unit/engines.c tests/unit/fixture.c \
	tests/unit/fixture.h tests/unit/harden.c tests/unit/harden_random.c tests/unit/inroot.c \
	tests/unit/json.c tests/unit/plan.c tests/unit/pool.c \
	tests/unit/policy.c tests/unit/resources.c \
	tests/unit/schema.c tests/unit/state.c tests/unit/unit.c tests/unit/unit.h \
	tests/unit/egress.c tests/unit/ceiling.c tests/unit/ceiling.h tests/unit/scenario.c \
	tests/unit/scenario.h tests/unit/support.c tests/unit/editors.c tests/unit/formats.c
unit_tests_LDADD = libsbx.a libocispec.a $(DEPS_LIBS) $(CMOCKA_LIBS) -lm -lresolv
endif
