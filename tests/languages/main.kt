@Volatile var block = ByteArray(0)

fun main() {
    val count = readLine()!!.toInt()
    var sum = 0L
    kotlin.concurrent.thread {
        repeat(count) {
            block = ByteArray(40000)
            sum += block.size
        }
    }.join()
    println(sum)
    System.err.println("finished")
}
