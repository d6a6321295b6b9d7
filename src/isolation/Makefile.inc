lib_libisolation_a_SOURCES = \
	src/isolation/gvisor.c \
	src/isolation/isolation.c \
	src/isolation/jail.c \
	src/isolation/microvm.c \
	src/isolation/view.c \
	src/isolation/wasm.c \
	src/isolation/wasm_module.c
