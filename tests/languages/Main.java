public class Main {
    static volatile byte[] block;

    public static void main(String[] arguments) throws InterruptedException {
        int count = new java.util.Scanner(System.in).nextInt();
        Thread thread = new Thread(() -> {
            long sum = 0;
            for (int i = 0; i < count; i++)
                sum += (block = new byte[40000]).length;
            System.out.println(sum);
        });
        thread.start();
        thread.join();
        System.err.println("finished");
    }
}
