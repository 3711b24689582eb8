; The embedded engine's inner loop, in LLVM's language. kernel.py compiles it for this processor.
;
; It interprets a program over one block of a chunk at a time. A block is 1 KiB, so the values of
; the steps stay in the processor's first cache, and each source is read from memory once.

%Block = type [4 x <32 x i64>]
; An operand from 0 up is a column of the table. One below 0 is a register.
; Its fields are those of `Instruction` in instructions.py.
%Instruction = type { i32, i32, i32, i32, i32, i32 }

@zeros = private constant %Block zeroinitializer, align 64

; %table has addresses, column after column: a column is a source, and a row a chunk number. Threads
; that share %next_row take the rows in turn. %registers points past the last register, where three
; more blocks follow. Each row's sizes are added up %sizes_apart places after the last row's.
define void @run(ptr %code, ptr %code_end, ptr %table, i64 %rows, i64 %blocks,
                 ptr %next_row, ptr %registers, ptr %sizes, i64 %sizes_apart) {
start:
  %spare = getelementptr %Block, ptr %registers, i64 1
  %third_spare = getelementptr %Block, ptr %registers, i64 2
  br label %take_row
take_row:
  %row_number = atomicrmw add ptr %next_row, i64 1 monotonic
  %row = getelementptr i64, ptr %table, i64 %row_number
  %first_size = mul i64 %row_number, %sizes_apart
  %row_sizes = getelementptr i64, ptr %sizes, i64 %first_size
  %taken = icmp ult i64 %row_number, %rows
  br i1 %taken, label %each_block, label %done
each_block:
  %block = phi i64 [0, %take_row], [%next_block, %block_done]
  br label %each_instruction
each_instruction:
  %at = phi ptr [%code, %each_block], [%next, %instruction_done]
  %instruction = load %Instruction, ptr %at
  %opcode = extractvalue %Instruction %instruction, 0
  %a = extractvalue %Instruction %instruction, 1
  %b = extractvalue %Instruction %instruction, 2
  %result = extractvalue %Instruction %instruction, 3
  %c = extractvalue %Instruction %instruction, 4
  %also = extractvalue %Instruction %instruction, 5
  %a_at = call ptr @find(i32 %a, ptr %row, i64 %rows, i64 %block, ptr %registers, ptr %registers)
  %b_at = call ptr @find(i32 %b, ptr %row, i64 %rows, i64 %block, ptr %registers, ptr %spare)
  %result_at = call ptr @find(i32 %result, ptr %row, i64 %rows, i64 %block, ptr %registers, ptr %spare)
  %is_add = icmp eq i32 %opcode, 8
  br i1 %is_add, label %add, label %join
add:
  %c_at = call ptr @find(i32 %c, ptr %row, i64 %rows, i64 %block, ptr %registers, ptr %third_spare)
  %carry_at = getelementptr %Block, ptr %registers, i32 %also
  call void @add(ptr %a_at, ptr %b_at, ptr %c_at, ptr %result_at, ptr %carry_at)
  br label %instruction_done
join:
  %size_at = getelementptr i64, ptr %row_sizes, i32 %also
  call void @dispatch(i32 %opcode, ptr %a_at, ptr %b_at, ptr %result_at, ptr %size_at)
  br label %instruction_done
instruction_done:
  %next = getelementptr %Instruction, ptr %at, i64 1
  %more_code = icmp ne ptr %next, %code_end
  br i1 %more_code, label %each_instruction, label %block_done
block_done:
  %next_block = add i64 %block, 1
  %more_blocks = icmp ult i64 %next_block, %blocks
  br i1 %more_blocks, label %each_block, label %take_row
done:
  ret void
}

; Where an operand's block is. An odd address is that of a sparse chunk, plus one.
define private ptr @find(i32 %operand, ptr %row, i64 %rows, i64 %block, ptr %registers, ptr %spare) alwaysinline {
start:
  %is_register = icmp slt i32 %operand, 0
  br i1 %is_register, label %register, label %chunk
register:
  %register_at = getelementptr %Block, ptr %registers, i32 %operand
  ret ptr %register_at
chunk:
  %column = zext i32 %operand to i64
  %column_start = mul i64 %column, %rows
  %place = getelementptr i64, ptr %row, i64 %column_start
  %address = load i64, ptr %place
  %pointer = inttoptr i64 %address to ptr
  %is_sparse = trunc i64 %address to i1
  br i1 %is_sparse, label %sparse, label %dense
sparse:
  %listed = getelementptr i8, ptr %pointer, i64 -1
  %spread = call ptr @spread(ptr %listed, i64 %block, ptr %spare)
  ret ptr %spread
dense:
  %words = getelementptr %Block, ptr %pointer, i64 %block
  call void @prefetch_next(ptr %words)
  ret ptr %words
}

; The processor's own prefetching stops at every page. Asking past a chunk's end does no harm.
define private void @prefetch_next(ptr %words) alwaysinline {
start:
  br label %each_line
each_line:
  %byte = phi i64 [1024, %start], [%next, %each_line]
  %line = getelementptr i8, ptr %words, i64 %byte
  call void @llvm.prefetch.p0(ptr %line, i32 0, i32 2, i32 1)
  %next = add i64 %byte, 64
  %more = icmp ult i64 %next, 2048
  br i1 %more, label %each_line, label %done
done:
  ret void
}

; One block of a sparse chunk, as words. `Bits.address` describes %listed.
define private ptr @spread(ptr %listed, i64 %block, ptr %words) noinline {
start:
  %first_at = getelementptr i16, ptr %listed, i64 %block
  %end_at = getelementptr i16, ptr %first_at, i64 1
  %first = load i16, ptr %first_at
  %end = load i16, ptr %end_at
  %is_empty = icmp eq i16 %first, %end
  br i1 %is_empty, label %empty, label %clear
empty:
  ret ptr @zeros
clear:
  store <128 x i64> zeroinitializer, ptr %words, align 64
  br label %each_offset
each_offset:
  %index = phi i16 [%first, %clear], [%next, %each_offset]
  %offset_at = getelementptr i16, ptr %listed, i16 %index
  %short_offset = load i16, ptr %offset_at
  %offset = zext i16 %short_offset to i64
  %word_number = lshr i64 %offset, 6
  %bit_number = and i64 %offset, 63
  %bit = shl i64 1, %bit_number
  %word_at = getelementptr i64, ptr %words, i64 %word_number
  %before = load i64, ptr %word_at
  %after = or i64 %before, %bit
  store i64 %after, ptr %word_at
  %next = add i16 %index, 1
  %more = icmp ne i16 %next, %end
  br i1 %more, label %each_offset, label %done
done:
  ret ptr %words
}

; Each call has constants of its own, so each becomes straight vector code for one operation.
define private void @dispatch(i32 %opcode, ptr %a, ptr %b, ptr %result, ptr %size) alwaysinline {
  switch i32 %opcode, label %and [
    i32 1, label %or          i32 2, label %xor       i32 3, label %and_not
    i32 4, label %count_and   i32 5, label %count_or  i32 6, label %count_xor
    i32 7, label %count_and_not ]
and:           call void @combine(i32 0, i1 false, ptr %a, ptr %b, ptr %result, ptr %size)  ret void
or:            call void @combine(i32 1, i1 false, ptr %a, ptr %b, ptr %result, ptr %size)  ret void
xor:           call void @combine(i32 2, i1 false, ptr %a, ptr %b, ptr %result, ptr %size)  ret void
and_not:       call void @combine(i32 3, i1 false, ptr %a, ptr %b, ptr %result, ptr %size)  ret void
count_and:     call void @combine(i32 0, i1 true, ptr %a, ptr %b, ptr %result, ptr %size)   ret void
count_or:      call void @combine(i32 1, i1 true, ptr %a, ptr %b, ptr %result, ptr %size)   ret void
count_xor:     call void @combine(i32 2, i1 true, ptr %a, ptr %b, ptr %result, ptr %size)   ret void
count_and_not: call void @combine(i32 3, i1 true, ptr %a, ptr %b, ptr %result, ptr %size)   ret void
}

; One operation on one block, and in the same pass its count.
define private void @combine(i32 %op, i1 %counted, ptr %a, ptr %b, ptr %result, ptr %size) alwaysinline {
start:
  br label %each_vector
each_vector:
  %index = phi i64 [0, %start], [%next, %each_vector]
  %sums = phi <32 x i64> [zeroinitializer, %start], [%new_sums, %each_vector]
  %a_at = getelementptr <32 x i64>, ptr %a, i64 %index
  %b_at = getelementptr <32 x i64>, ptr %b, i64 %index
  %result_at = getelementptr <32 x i64>, ptr %result, i64 %index
  %x = load <32 x i64>, ptr %a_at, align 1
  %y = load <32 x i64>, ptr %b_at, align 1
  %words = call <32 x i64> @operate(i32 %op, <32 x i64> %x, <32 x i64> %y)
  store <32 x i64> %words, ptr %result_at, align 1
  %ones = call <32 x i64> @llvm.ctpop.v32i64(<32 x i64> %words)
  %new_sums = add <32 x i64> %sums, %ones
  %next = add i64 %index, 1
  %more = icmp ult i64 %next, 4
  br i1 %more, label %each_vector, label %combined
combined:
  br i1 %counted, label %count, label %done
count:
  %sum = call i64 @llvm.vector.reduce.add.v32i64(<32 x i64> %new_sums)
  %before = load i64, ptr %size
  %after = add i64 %before, %sum
  store i64 %after, ptr %size
  br label %done
done:
  ret void
}

; A full adder on one block.
define private void @add(ptr %a, ptr %b, ptr %c, ptr %digit, ptr %carry) alwaysinline {
start:
  br label %each_vector
each_vector:
  %index = phi i64 [0, %start], [%next, %each_vector]
  %a_at = getelementptr <8 x i64>, ptr %a, i64 %index
  %b_at = getelementptr <8 x i64>, ptr %b, i64 %index
  %c_at = getelementptr <8 x i64>, ptr %c, i64 %index
  %digit_at = getelementptr <8 x i64>, ptr %digit, i64 %index
  %carry_at = getelementptr <8 x i64>, ptr %carry, i64 %index
  %x = load <8 x i64>, ptr %a_at, align 1
  %y = load <8 x i64>, ptr %b_at, align 1
  %z = load <8 x i64>, ptr %c_at, align 1
  %odd = xor <8 x i64> %x, %y
  %digits = xor <8 x i64> %odd, %z
  %both = and <8 x i64> %x, %y
  %one_and_z = and <8 x i64> %odd, %z
  %carries = or <8 x i64> %both, %one_and_z
  store <8 x i64> %digits, ptr %digit_at
  store <8 x i64> %carries, ptr %carry_at
  %next = add i64 %index, 1
  %more = icmp ult i64 %next, 16
  br i1 %more, label %each_vector, label %done
done:
  ret void
}

define private <32 x i64> @operate(i32 %op, <32 x i64> %x, <32 x i64> %y) alwaysinline {
  %both = and <32 x i64> %x, %y
  switch i32 %op, label %and [ i32 1, label %or  i32 2, label %xor  i32 3, label %and_not ]
and:
  ret <32 x i64> %both
or:
  %either = or <32 x i64> %x, %y
  ret <32 x i64> %either
xor:
  %one = xor <32 x i64> %x, %y
  ret <32 x i64> %one
and_not:
  %only_x = xor <32 x i64> %x, %both
  ret <32 x i64> %only_x
}
