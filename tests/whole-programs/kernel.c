// Makes a kernel of a C program. It leaves the program's status in out[0], and the value of ANSWER in out[1].

#include PROGRAM

unsigned *whole_program_out;

void whole_program_finish(unsigned status);

KERNEL void k(unsigned *out, unsigned *in) {
    char *arguments[] = {"program", 0};
    whole_program_out = out;
    int status = __builtin_types_compatible_p(__typeof__(main), int(void))
                     ? ((int (*)(void))main)()
                     : ((int (*)(int, char **))main)(1, arguments);
    out[1] = ANSWER;
    whole_program_finish(status);
}
