import { testEarlierPrinting } from "./earlier-printing.js";

testEarlierPrinting("sandbox");
testEarlierPrinting("native");
