//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// A quote, a backslash, a space, what takes '0' to the least signed byte, and where that takes '9'.
DATA bytes<>+0(SB)/4, $0x22222222
DATA bytes<>+4(SB)/4, $0x5c5c5c5c
DATA bytes<>+8(SB)/4, $0x20202020
DATA bytes<>+12(SB)/4, $0x50505050
DATA bytes<>+16(SB)/4, $0x89898989
GLOBL bytes<>(SB), RODATA|NOPTR, $20

// The 16 bytes from n on are the shuffle that moves n digits to the right, behind zeros.
DATA align<>+0(SB)/8, $-1
DATA align<>+8(SB)/8, $-1
DATA align<>+16(SB)/8, $0x0706050403020100
DATA align<>+24(SB)/8, $0x0f0e0d0c0b0a0908
GLOBL align<>(SB), RODATA|NOPTR, $32

// The mask for a digit's value, and the weights that join neighbours into 2, 4 and 8 digits.
DATA weights<>+0(SB)/8, $0x0f0f0f0f0f0f0f0f
DATA weights<>+8(SB)/8, $0x0f0f0f0f0f0f0f0f
DATA weights<>+16(SB)/8, $0x010a010a010a010a
DATA weights<>+24(SB)/8, $0x010a010a010a010a
DATA weights<>+32(SB)/8, $0x0001006400010064
DATA weights<>+40(SB)/8, $0x0001006400010064
DATA weights<>+48(SB)/8, $0x0001271000012710
DATA weights<>+56(SB)/8, $0x0001271000012710
GLOBL weights<>(SB), RODATA|NOPTR, $64

// The text is classified in blocks of 64 bytes, whose places do not depend on what is in them. So only
// a shift and a count lie between one value's end and the next's, which is what sets the pace.
//
//	BX   the gap      SI  where that is to be       R14  the end of the block
//	DI   its value    DX  where the value starts    R12  a bit for each byte that is not plain text
//	R11  s            R9  and its digits            R15  a bit for each that is no digit
//	R8   the end of s CX  where it ends             R10  align

// From a block's start on, that may be read, a gap which starts at its end, and the byte after that.
#define REACH 97

#define CLASSIFY(offset, notText, notDigits) \
	VMOVDQU   offset(R14), Y0 \
	VPCMPEQB  Y0, Y4, Y1      \
	VPCMPEQB  Y0, Y5, Y2      \
	VPCMPGTB  Y0, Y6, Y3      \ // control characters, and all that is not ASCII
	VPOR      Y1, Y2, Y1      \
	VPOR      Y1, Y3, Y1      \
	VPMOVMSKB Y1, notText     \
	VPADDB    Y0, Y7, Y0      \
	VPCMPGTB  Y8, Y0, Y0      \
	VPMOVMSKB Y0, notDigits

#define NEXT_BLOCK \
	CMPQ R14, limit-8(SP)  \
	JAE  stop              \
	CLASSIFY(32, R12, R15) \
	SHLQ $32, R12          \
	SHLQ $32, R15          \
	CLASSIFY(0, AX, R13)   \
	ORQ  AX, R12           \
	ORQ  R13, R15          \
	ADDQ $64, R14

// FIND moves CX on to the next byte that has a bit in mask. Its slow ways are in a FIND_FURTHER with the same labels.
#define FIND(mask, again, none, past) \
again:                  \
	MOVQ   CX, AX       \
	SUBQ   R14, AX      \
	JAE    past         \
	SHRXQ  AX, mask, AX \
	TZCNTQ AX, AX       \
	JCS    none         \
	ADDQ   AX, CX

#define FIND_FURTHER(again, none, past) \
none:            \
	MOVQ R14, CX \
past:            \
	NEXT_BLOCK   \
	JMP  again

// END_NUMBER takes the byte at CX from R13.
#define END_NUMBER \
	ORL  $0x20, R13 \
	CMPL R13, $'e'  \
	JEQ  stop       \
	CMPQ CX, R8     \
	JAE  stop       \
	MOVQ CX, SI

// STORE takes the value's number from AX, and goes on to the next gap.
#define STORE(kind) \
	MOVQ AX, Value_num(DI)          \
	SUBQ DX, CX                     \
	SHLQ $32, CX                    \
	ORQ  $(kind|const_verbatim), CX \
	MOVQ CX, Value_tag(DI)          \
	SUBQ R11, DX                    \
	MOVQ DX, gap_found(BX)          \
	ADDQ $gap__size, BX             \
	ADDQ $Value__size, DI           \
	CMPQ BX, last-16(SP)            \
	JB   next                       \
	JMP  stop

// func follow(gaps []gap, values *Value, s string, i int) (bytes, next int)
TEXT ·follow(SB), NOSPLIT, $16-72
	VPBROADCASTD bytes<>+0(SB), Y4
	VPBROADCASTD bytes<>+4(SB), Y5
	VPBROADCASTD bytes<>+8(SB), Y6
	VPBROADCASTD bytes<>+12(SB), Y7
	VPBROADCASTD bytes<>+16(SB), Y8
	VMOVDQU      weights<>+0(SB), X9
	VMOVDQU      weights<>+16(SB), X10
	VMOVDQU      weights<>+32(SB), X11
	VMOVDQU      weights<>+48(SB), X12
	LEAQ         align<>(SB), R10

	MOVQ    gaps_base+0(FP), BX
	MOVQ    gaps_len+8(FP), AX
	IMUL3Q  $gap__size, AX, AX
	ADDQ    BX, AX
	MOVQ    AX, last-16(SP)
	MOVQ    values+24(FP), DI
	MOVQ    s_base+32(FP), R11
	MOVQ    s_len+40(FP), R8
	MOVQ    i+48(FP), SI
	ADDQ    R11, R8
	ADDQ    R11, SI
	LEAQ    4095(R8), AX
	ANDQ    $-4096, AX
	SUBQ    $REACH, AX
	CMPQ    R8, AX
	CMOVQCS R8, AX
	MOVQ    AX, limit-8(SP)
	MOVQ    SI, R14
	NEXT_BLOCK

next:
	VMOVDQU   (SI), Y0
	VPCMPEQB  gap_head(BX), Y0, Y0
	VPMOVMSKB Y0, AX
	ANDNQ     gap_mask(BX), AX, AX
	JNZ       stop
	MOVQ      (gap_text+8)(BX), DX
	ADDQ      SI, DX
	CMPB      (DX), $'"'
	JNE       number
	INCQ      DX
	MOVQ      DX, CX
	FIND(R12, text, textNone, textPast)
	CMPB      (CX), $'"'
	JNE       stop
	CMPQ      CX, R8
	JAE       stop
	LEAQ      1(CX), SI
	XORL      AX, AX
	STORE(const_KindText)

number:
	MOVQ DX, R9
	CMPB (DX), $'0'
	JB   sign

unsigned:
	MOVQ R9, CX
	FIND(R15, whole, wholeNone, wholePast)
	MOVQ CX, R13
	SUBQ R9, R13
	LEAQ -1(R13), AX
	CMPQ AX, $15
	JA   stop
	CMPB (R9), $'0'
	JEQ  zero

counted:
	MOVBLZX    (CX), R13
	CMPL       R13, $'.'
	JEQ        point
	END_NUMBER
	VPAND      (R9), X9, X0
	VPSHUFB    1(R10)(AX*1), X0, X0
	VPMADDUBSW X10, X0, X0
	VPMADDWD   X11, X0, X0
	VPACKUSDW  X0, X0, X0
	VPMADDWD   X12, X0, X0
	VMOVQ      X0, AX
	MOVL       AX, R13
	IMUL3Q     $100000000, R13, R13
	SHRQ       $32, AX
	ADDQ       R13, AX
	CMPQ       DX, R9
	JNE        negative

integer:
	STORE(const_KindInt)

negative:
	NEGQ AX
	JMP  integer

sign:
	INCQ R9
	CMPB (DX), $'-'
	JEQ  unsigned
	JMP  stop

zero:
	TESTL AX, AX
	JEQ   counted

stop:
	VZEROUPPER
	SUBQ gaps_base+0(FP), BX
	SUBQ R11, SI
	MOVQ BX, bytes+56(FP)
	MOVQ SI, next+64(FP)
	RET

point:
	INCQ    CX
	FIND(R15, fraction, fractionNone, fractionPast)
	CMPB    -1(CX), $'.'
	JEQ     stop
	MOVBLZX (CX), R13
	END_NUMBER
	XORL    AX, AX
	STORE(const_KindFloat)

	FIND_FURTHER(text, textNone, textPast)
	FIND_FURTHER(whole, wholeNone, wholePast)
	FIND_FURTHER(fraction, fractionNone, fractionPast)
