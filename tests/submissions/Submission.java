// A contestant's Java program; see submission.c. It compiles to a single class file.
import java.io.IOException;
import java.io.OutputStream;
import java.lang.reflect.Field;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Scanner;
import sun.misc.Unsafe;

public class Submission {
    static final int MIB = 1 << 20;
    static final int GAVE_UP = 3;
    static volatile long turns;

    static Unsafe unsafe() throws Exception {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        return (Unsafe) field.get(null);
    }

    static void spin() {
        while (true) turns++;
    }

    // Outside the heap, so that the limit ends it and not the collector.
    static void take(int pause) throws Exception {
        Unsafe unsafe = unsafe();
        for (int i = 0; i < 512; i++) {
            unsafe.setMemory(unsafe.allocateMemory(MIB), MIB, (byte) 1);
            Thread.sleep(pause);
        }
    }

    static Process start(String... command) throws IOException {
        return new ProcessBuilder(command).start();
    }

    static long descend(long depth) {
        return descend(depth + 1) + 1;
    }

    static void useWholeStack() {
        try {
            descend(0);
        } catch (StackOverflowError bottom) {
            return;
        }
    }

    // Holds 40 MB and makes 2 GB of garbage, a quarter of which lives long enough to grow old.
    static void churn() {
        byte[][] held = new byte[40 * 1024][];
        for (int i = 0; i < 50 * held.length; i++) held[i % 4 == 0 ? i / 4 % held.length : 0] = new byte[1024];
        System.out.println(held.length / 1024);
    }

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "add" -> {
                Scanner in = new Scanner(System.in);
                System.out.println(in.nextLong() + in.nextLong());
            }
            case "throw" -> throw new IllegalStateException();
            case "abort" -> unsafe().putAddress(0, 0);
            case "spin" -> spin();
            case "sleep" -> Thread.sleep(600_000);
            case "spin_threads" -> {
                for (int i = 0; i < 4; i++) new Thread(Submission::spin).start();
            }
            case "spin_children" -> {
                while (true) start("sh", "-c", "while [ $((i += 1)) -lt 3000 ]; do :; done").waitFor();
            }
            case "allocate" -> take(0);
            case "allocate_slowly" -> take(2);
            case "allocate_children" -> {
                for (int i = 0; i < 8; i++) start("dd", "if=/dev/zero", "bs=24M");
                Thread.sleep(600_000);
            }
            case "fill_heap" -> {
                ArrayList<byte[]> held = new ArrayList<>();
                while (held.size() < 512 * 1024) held.add(new byte[1024]);
            }
            case "fill_tmp" -> {
                byte[] block = new byte[MIB];
                try {
                    for (int i = 0; i < 512; i++) Files.write(Path.of("/tmp", String.valueOf(i)), block);
                } catch (IOException full) {
                    System.exit(GAVE_UP);
                }
            }
            case "fork" -> {
                try {
                    for (int i = 0; i < 256; i++) start("sleep", "600");
                } catch (IOException | OutOfMemoryError refused) {
                    Runtime.getRuntime().halt(GAVE_UP);
                }
            }
            case "print" -> {
                for (int i = 0; i < 8 * MIB; i++) System.out.println("all work, no play");
            }
            case "recurse" -> new Thread(null, Submission::useWholeStack, "deep", 200 * MIB).start();
            case "daemon" -> start("setsid", "sleep", "600");
            case "count_input" -> System.out.println(System.in.transferTo(OutputStream.nullOutputStream()) / MIB);
            case "churn" -> churn();
            default -> System.exit(Integer.parseInt(args[0].replace("exit_", "")));
        }
    }
}
