# Builds the targets into $(OUT).  Only the code under test is compiled again, with coverage and
# sanitizers; all else that it calls comes from the libraries in $(SBX_BUILD).
TESTED = $(wildcard libocispec/*.c src/json/*.c src/egress/*.c src/http/*.c src/plan/*.c \
	src/policy/*.c) \
	src/base/arena.c src/base/number.c src/base/path.c src/base/text.c src/cgroup/layout.c src/cgroup/stats.c \
	src/cmd/sbx-runtime/options.c src/kernel/process.c src/protocol/gateway.c src/protocol/message.c \
	src/protocol/traffic.c src/pool/client.c \
	src/pool/request.c src/seccomp/bundle.c src/seccomp/cache.c src/seccomp/notify.c \
	src/state/record.c src/state/reports.c
PARSERS = src/cmd/sbx-egress/parse.c $(wildcard src/cmd/sbx-egress/parse_*.c)
BROKER = $(patsubst %,src/cmd/sbx-broker/%.c,base64 buffer exchange peer request response scrub \
	websocket)
GUEST = src/microvm/flow.c src/microvm/link.c src/cmd/sbx-microvm/commands.c \
	src/cmd/sbx-microvm/sessions.c
HELPERS = tests/fuzz/fuzz.c tests/fuzz/mutate.c tests/unit/bpf.c tests/unit/ceiling.c \
	tests/unit/fixture.c tests/unit/scenario.c tests/unit/support.c

FLAGS := $(subst ",\",$(shell cat compile_flags.txt))
SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all
LAYERS = $(wildcard $(SBX_BUILD)/lib/*.a)
LIBS = -Wl,--start-group $(LAYERS) -Wl,--end-group -lseccomp -lyajl -lcap -lselinux -lmd -lresolv
objects = $(patsubst %.c,$(OUT)/%.o,$(1))

$(call objects,$(TESTED) $(PARSERS) $(BROKER) $(GUEST)): CHECKS = -fsanitize=fuzzer-no-link $(SANITIZERS) \
	-D__SANITIZE_ADDRESS__
$(OUT)/broker: $(call objects,$(BROKER))
$(OUT)/guest: $(call objects,$(GUEST))
$(OUT)/reader: $(call objects,$(PARSERS))
$(OUT)/broker $(OUT)/reader: LIBS += -lssl -lcrypto
$(OUT)/words: $(filter-out %/main.o %/options.o,$(wildcard $(SBX_BUILD)/src/cmd/sbx-runtime/*.o))
$(OUT)/words: LIBS += -Wl,--wrap=file_read_small,--wrap=file_read

$(OUT)/%.o: %.c
	mkdir -p $(@D)
	clang $(FLAGS) -gline-tables-only -MMD -MP $(CHECKS) -c -o $@ $<

$(addprefix $(OUT)/,$(TARGETS)): $(OUT)/%: $(OUT)/tests/fuzz/%.o \
		$(call objects,$(HELPERS) $(TESTED)) $(LAYERS)
	clang -fsanitize=fuzzer $(SANITIZERS) -o $@ $(filter %.o,$^) $(LIBS)

-include $(wildcard $(OUT)/*/*.d $(OUT)/*/*/*.d $(OUT)/*/*/*/*.d)
