import Control.Concurrent
import Control.Monad
import Foreign
import System.IO

block :: Int -> IO Int
block size = do
  bytes <- mallocForeignPtrBytes size :: IO (ForeignPtr Word8)
  withForeignPtr bytes (\start -> fillBytes start 1 size)
  return size

main :: IO ()
main = do
  count <- readLn
  result <- newEmptyMVar
  _ <- forkOS (replicateM count (block 40000) >>= putMVar result . sum)
  takeMVar result >>= print
  hPutStrLn stderr "finished"
