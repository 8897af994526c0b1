// The nRF52840's flash controller and the ACL's registers, which Renode lacks. It erases pages and
// keeps what is written to the ACL. Unlike `sign-update simulate`, it enforces nothing.
using System;
using System.Linq;
using Antmicro.Renode.Logging;
using Antmicro.Renode.Peripherals.Bus;
using Antmicro.Renode.Peripherals.Memory;

namespace Antmicro.Renode.Peripherals.MTD
{
    public class NRF52840_FlashController : IDoubleWordPeripheral, IKnownSize
    {
        public NRF52840_FlashController(MappedMemory flash)
        {
            this.flash = flash;
        }

        public long Size => 0x1000;

        public void Reset()
        {
            Array.Clear(registers, 0, registers.Length);
        }

        public uint ReadDoubleWord(long offset)
        {
            return offset == Ready || offset == ReadyNext ? 1 : registers[offset / 4];
        }

        public void WriteDoubleWord(long offset, uint value)
        {
            var isSetOnce = offset >= AclStart && offset < AclEnd;
            if(offset == ErasePage)
            {
                Erase(value);
            }
            else if(!isSetOnce || registers[offset / 4] == 0)
            {
                registers[offset / 4] = value;
            }
        }

        private void Erase(uint address)
        {
            if(registers[Config / 4] != EraseEnabled || address % PageSize != 0 || address >= flash.Size)
            {
                this.Log(LogLevel.Error, "Refused to erase the page at 0x{0:X}", address);
                return;
            }
            flash.WriteBytes(address, Enumerable.Repeat((byte)0xFF, PageSize).ToArray());
        }

        private readonly MappedMemory flash;
        private readonly uint[] registers = new uint[0x400];

        private const int PageSize = 4096;
        private const uint EraseEnabled = 2;
        private const long Ready = 0x400;
        private const long ReadyNext = 0x408;
        private const long Config = 0x504;
        private const long ErasePage = 0x508;
        private const long AclStart = 0x800;
        private const long AclEnd = 0x880;
    }
}
