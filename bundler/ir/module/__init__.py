"""The only code that uses llvmlite or reads IR text. Passes see entities, calls and types.

LLVM parses, verifies and prints a module once. The printed text is regular, so it is indexed by
top-level entity, and a part is the text of the entities that it needs. Copying a module in LLVM
costs its whole size for each part; this costs only the part's.

tokens            the lexical rules
entities          functions, variables and aliases
calls             the call instructions inside a function
index             a module: entities by name, attributes and metadata
kernel_facts      a kernel's launch bounds, parameters and source line
declarations      the names of a kernel's parameters, and which belong to accessors
bodies            kernels that two modules define with different code
part              a selection of entities, as text
types             sizes, offsets and constant bytes
pieces            the scalars of a composite type, told from its padding
type_names        numbering a part's types without regard to other parts
generate          new functions and instructions
rewrite           the edits of late binding
promises          what the optimizer infers from a body, and relies on in its callers
accesses          the types that a kernel reads and writes through its pointers
integers          a function's instructions by value, and what each does with integers
retarget          SPIR as host or NVPTX code
preparation       the edits that come before retargeting
work_items        defining a module's built-ins, and the queries of a work-item
builtins          the maths and atomics that a SPIR device provides
libcalls          the functions that machine code for the host calls
float_builtins    the formulas of the floating-point built-ins
integer_builtins  the formulas of the integer built-ins
expressions       scalar instructions, written as Python expressions
constructor       the code that registers a HIP, CUDA or OpenMP container
machine           optimizing, code generation and the JIT
llvm              parsing, linking and writing
dialect           keeping what is written readable by LLVM 21
uses              calls, uses of aspects, and their lines in the source
"""
