# Builds the stand-in driver into $(OUT). `stand_in_driver` of scripts/common.sh runs this.

# Fortified longjmp refuses to change stacks, which is how the fibers switch. A GPU faults on a
# misaligned access, and kernels view memory in whatever type they need.
CXXFLAGS = -std=c++17 -O2 -g1 -fPIC -MMD -MP -Wall -Wextra -Werror -Wno-unknown-pragmas \
	-U_FORTIFY_SOURCE -ffp-contract=off -fno-strict-aliasing \
	-fsanitize=alignment,bounds,shift,signed-integer-overflow -fno-sanitize-recover
OBJECTS = $(patsubst %.cpp,$(OUT)/%.o,$(wildcard *.cpp kernels/*.cpp))

# The link is for cudarc, which prefers that name.
$(OUT)/libcuda.so.1: $(OBJECTS)
	$(CXX) $(CXXFLAGS) -shared $^ -o $@
	ln -sf libcuda.so.1 $(OUT)/libcuda.so

$(OUT)/%.o: %.cpp Makefile
	mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) -c $< -o $@

-include $(OBJECTS:.o=.d)
