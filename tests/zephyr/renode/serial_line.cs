// A wire in front of a UART. Renode hands a UART all that a client has written in one instant, which
// overruns the firmware's line buffers. This passes it on at 640 kbaud of emulated time.
using System;
using System.Collections.Concurrent;
using Antmicro.Renode.Core;
using Antmicro.Renode.Core.Structure;

namespace Antmicro.Renode.Peripherals.UART
{
    public static class SerialLineExtensions
    {
        public static void CreateSerialLine(this IMachine machine, IUART uart, string name)
        {
            var line = new SerialLine(machine, uart);
            machine.RegisterAsAChildOf(machine.SystemBus, line, NullRegistrationPoint.Instance);
            machine.SetLocalName(line, name);
        }
    }

    public class SerialLine : IUART
    {
        public SerialLine(IMachine machine, IUART uart)
        {
            this.uart = uart;
            uart.CharReceived += value => CharReceived?.Invoke(value);
            machine.ObtainManagedThread(Deliver, TicksPerSecond).Start();
        }

        public event Action<byte> CharReceived;

        public uint BaudRate => uart.BaudRate;
        public Bits StopBits => uart.StopBits;
        public Parity ParityBit => uart.ParityBit;

        public void WriteChar(byte value)
        {
            waiting.Enqueue(value);
        }

        public void Reset()
        {
            waiting.Clear();
        }

        private void Deliver()
        {
            for(var i = 0; i < BytesPerTick && waiting.TryDequeue(out var value); i++)
            {
                uart.WriteChar(value);
            }
        }

        private readonly IUART uart;
        private readonly ConcurrentQueue<byte> waiting = new ConcurrentQueue<byte>();

        private const uint TicksPerSecond = 1000;
        private const int BytesPerTick = 64;
    }
}
